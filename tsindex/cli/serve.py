"""`serve`: the index in a browser."""

import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

from tsindex.cli.console import say
from tsindex.cli.indexes import opened
from tsindex.cli.options import IndexLocation, option
from tsindex.errors import InputError, whole_number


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
        say(f"Serving {location.db} read-only at this address. Ctrl-C stops it.")
        sys.stdout.write(server.address + "\n")
        sys.stdout.flush()
        if not no_browser:  # opening a browser may block until it is closed
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
