"""The `tsindex` command."""

import _thread
import gc
import os
import signal
import sys
import threading
from typing import Any

INTERRUPTED = 130


def _interrupt_again(unraisable: Any) -> None:
    """Ctrl-C that lands in one of the compiler's callbacks cannot leave it, so it is sent once more."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    """Run the command line as a process, which then ends."""
    # The libraries that load next make many objects and no garbage, so collections are put off.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that nothing half made is left
    sys.unraisablehook = _interrupt_again
    # A stream that the shell closed is None.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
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
