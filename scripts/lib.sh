# shellcheck shell=bash
# Shared by the scripts that build Ringmill. Source it from the repository's root.

cargo_profile=${RINGMILL_CARGO_PROFILE:-release}
cargo_options=(--profile "$cargo_profile" --locked --all-features)
ringmill=${CARGO_TARGET_DIR:-target}/$cargo_profile/ringmill
# Takes `-o PROGRAM`.
# shellcheck disable=SC2034 # Only the scripts that source this use it.
build_cuda_peer=(nvcc -O3 -std=c++17 -arch=native benches/cuda_peer.cu)

# The last release, whose programs and files must still work.
release=7db6bff22adab73567d7e463339885c76e1530a5

has_release() { git cat-file -e "$release^{commit}" 2>/dev/null; }

say() { echo "==> $*" >&2; }

# Takes a cargo command that builds something, such as `test --no-run`.
compile() {
  if ! command -v cargo >/dev/null; then
    say "Ringmill is built with Rust 1.95 or later, and cargo is not here: install it with rustup, then run this again."
    exit 1
  fi
  say "Building (a few minutes the first time)"
  cargo "$@" "${cargo_options[@]}"
}

# Builds the command exactly as the tests need it, without building the tests. Their dependencies add features to crates
# that wgpu and the library depend on, so after a plain `cargo build` they would compile all of those again. Cargo turns
# the same features on whenever an example is built, so this names a small one.
compile_command() { compile build --bin ringmill --example iterator; }

# The same with the libraries for Python and C.
compile_bindings() { compile build --workspace --lib --bin ringmill --example iterator; }

# Installs Debian packages. It uses sudo only after asking, and so never without a terminal.
install_packages() {
  local as_root=() answer
  command -v apt-get >/dev/null || return 1
  if [ "$(id -u)" -ne 0 ]; then
    [ -t 0 ] && command -v sudo >/dev/null || return 1
    read -r -p "Run 'sudo apt-get install $*'? [y/N] " answer
    [[ $answer == [yY]* ]] || return 1
    as_root=(sudo)
  fi
  say "Installing $*"
  "${as_root[@]}" timeout 300 apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive timeout 900 apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Puts a current Mesa software driver in .mesa, which needs no root, and selects it.
use_current_mesa() {
  if [ ! -d .mesa/share/vulkan/icd.d ]; then
    command -v micromamba >/dev/null || return 1
    say "Installing Mesa's software Vulkan driver into .mesa"
    timeout 900 micromamba create -y -q -p "$PWD/.mesa" -c conda-forge 'mesa-lavapipe>=26' >&2 || return 1
  fi
  VK_ICD_FILENAMES=$(echo "$PWD"/.mesa/share/vulkan/icd.d/lvp_icd*.json)
  export VK_ICD_FILENAMES
}

# Finds a NATS server, or else installs Debian's or conda-forge's, and names it in RINGMILL_NATS_SERVER.
ensure_nats_server() {
  local folder=${CARGO_TARGET_DIR:-$PWD/target}/nats
  # Debian keeps it in a folder that is only on root's path.
  find_server() { PATH=$PATH:/usr/sbin:$folder/bin command -v "${RINGMILL_NATS_SERVER:-nats-server}"; }
  find_server >/dev/null || install_packages nats-server ||
    { command -v micromamba >/dev/null && timeout 900 micromamba create -y -q -p "$folder" -c conda-forge nats-server >&2; } || true
  RINGMILL_NATS_SERVER=$(find_server) && export RINGMILL_NATS_SERVER && return
  say "There is no NATS server. On Debian or Ubuntu: sudo apt-get install nats-server"
  return 1
}

# Takes a name and what pip is to install. Makes that environment under target/, and sets `python` to its interpreter.
python_environment() {
  local folder=${CARGO_TARGET_DIR:-$PWD/target}/$1
  shift
  python=$folder/bin/python
  [ -x "$python" ] || python3 -m venv "$folder"
  timeout 900 "$python" -m pip install --quiet --disable-pip-version-check "$@"
}

# With no desktop session, Mesa's device-selection layer only prints noise.
quieten_mesa() { [ -n "${XDG_RUNTIME_DIR:-}${MESA_VK_DEVICE_SELECT:-}" ] || export NODEVICE_SELECT=1; }

has_adapter() { timeout 120 "$ringmill" doctor --backend gpu >/dev/null 2>&1; }

ensure_adapter() {
  has_adapter && return
  say "There is no GPU adapter. Mesa's software Vulkan driver can run the same shaders on the CPU."
  if install_packages mesa-vulkan-drivers libvulkan1 && has_adapter; then return; fi
  if use_current_mesa && has_adapter; then return; fi
  say "Could not get one. On Debian or Ubuntu: sudo apt-get install mesa-vulkan-drivers libvulkan1"
  return 1
}
