"""The `tsindex` command."""

import gc
import os
import signal
import sys

INTERRUPTED = 130


def main() -> None:
    """Run the command line as a process, which then ends."""
    # The libraries that load next make many objects and no garbage, so collections are put off.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that nothing half made is left
    try:
        from tsindex.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    try:
        sys.stdout.flush()
    except OSError:  # `run` has dealt with it, and the interpreter would try again aloud
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # spares the last collection a walk over all that numba built
    sys.exit(status)
