//! The `ringmill` command.

fn main() -> std::process::ExitCode {
    // With no desktop session, Mesa's device-selection layer prints errors about Wayland that mean nothing.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() && std::env::var_os("MESA_VK_DEVICE_SELECT").is_none() {
        #[allow(unsafe_code)]
        // SAFETY: no other thread exists yet.
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1");
        }
    }
    ringmill::cli::main()
}
