"""Pictures. matplotlib loads when one is drawn."""

import os

from tsindex.errors import InputError

FORMATS = ("png", "svg", "pdf")


def picture_format(path: object) -> str:
    """The format that the name of a file asks for."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"the path of a picture is a str or a Path, not {path!r:.80}")
    extension = os.path.splitext(os.fsdecode(path))[1][1:].lower()
    if extension not in FORMATS:
        raise InputError(f"the name of a picture ends in .png, .svg or .pdf, and {os.fsdecode(path)} does not")
    return extension
