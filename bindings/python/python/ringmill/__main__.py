"""The `ringmill` command, which `python -m ringmill` runs too."""

import os
import signal
import sys

from . import _native


def main() -> int:
    """Runs the command that the process's arguments name, and gives its exit status."""
    # Python's own handler would not run until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # With no desktop session, Mesa's device-selection layer prints errors about Wayland that mean nothing.
    if "XDG_RUNTIME_DIR" not in os.environ and "MESA_VK_DEVICE_SELECT" not in os.environ:
        os.environ["NODEVICE_SELECT"] = "1"
    return _native.command(["ringmill", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
