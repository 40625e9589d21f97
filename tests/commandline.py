"""Running the command line inside the test process."""

import contextlib
import io
import json
import shlex
from typing import NamedTuple

from tsindex.cli.app import run
from tsindex.cli.console import COMPILING


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Result(NamedTuple):
    status: int
    out: str
    err: str


def attempt(line, *more, terminal=False):
    out, err = Terminal() if terminal else io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run([*shlex.split(line), *map(str, more)])
    return Result(status, out.getvalue(), err.getvalue().replace(COMPILING + "\n", ""))


def succeed(line, *more, **options):
    result = attempt(line, *more, **options)
    assert result.status == 0, result.err
    return result


def refusal(line, *more):
    """The one line with which a command fails."""
    status, out, err = attempt(line, *more)
    assert status == 1 and not out and err.splitlines()[-1].startswith("Error: "), err
    return err


def answer(line, *more):
    """A command's output as strict JSON."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(succeed(line, *more, "--format", "json").out, parse_constant=refuse)
