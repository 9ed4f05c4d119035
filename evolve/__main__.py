"""The entry point of the ``devdyn`` process. Ctrl-C is handled before anything is imported."""

import sys
lazy import signal

lazy from evolve import cli
lazy from evolve.interrupts import guard_interrupts


def main() -> None:
    try:
        # Once the command has ended, an interrupt could only disturb the interpreter's shutdown.
        with guard_interrupts(next_handler=signal.SIG_IGN):
            cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
