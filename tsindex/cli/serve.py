"""`serve`: the index in a browser."""

import os
import threading
import time
import webbrowser
from contextlib import suppress
from typing import Annotated

from tsindex.cli.console import say
from tsindex.cli.indexes import opened
from tsindex.cli.options import IndexLocation, option
from tsindex.errors import InputError, whole_number

STOP_SECONDS = 5


def serve(
    location: IndexLocation,
    port: Annotated[int, option("The port on 127.0.0.1. Default: any free one.", "N")] = 0,
    no_browser: Annotated[bool, option("Only print the address.", None, "--no-browser")] = False,
) -> None:
    """Browse the sequences in a web page, and drag over a shape to find it.

    \b
    Example:
      tsindex serve plant.db
      tsindex serve plant.db --port 8050 --no-browser
    """
    whole_number("--port", port, 0, 65_535)
    with opened(location) as index:
        try:
            from tsindex.ui.server import Server

            server = Server(index, port)
        except ImportError as error:
            raise InputError(
                f'serve needs the extra "ui" ({error}). In a clone of tsindex, run: pip install ".[ui]"'
            ) from None
        with server:
            with suppress(KeyboardInterrupt):
                say(f"Serving {location.db} read-only at this address. Ctrl-C stops it.")
                print(server.address, flush=True)
                if not no_browser:  # opening a browser may block until it is closed
                    threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
                while True:
                    time.sleep(1)
            # A running `find` cannot be cancelled. The index is read-only, so nothing is lost by not waiting for it.
            deadline = threading.Timer(STOP_SECONDS, os._exit, [0])
            deadline.daemon = True
            deadline.start()
