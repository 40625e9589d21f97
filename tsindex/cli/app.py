"""The list of commands, and what becomes of their errors."""

import dataclasses
import inspect
import io
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
from typer.main import get_command

import tsindex
from tsindex.cli.console import say
from tsindex.cli.options import GROUPS
from tsindex.errors import Error

# The module of each command, in the order of the help. A run loads its own alone.
COMMANDS = {
    "demo": "demo", "add": "write", "search": "search", "find": "find", "motifs": "discovery",
    "discords": "discovery", "profile": "discovery", "grep": "inspect", "get": "get",
    "export": "inspect", "delete": "write", "info": "inspect", "check": "inspect", "backup": "write",
    "compact": "write", "reindex": "write", "list": "describe", "plot": "plot", "serve": "serve",
    "update": "write", "trim": "write", "kneighbors": "arrays", "distances": "arrays", "compile": "compile",
}  # fmt: skip

_SECTIONS = ["Arguments", "Options", *GROUPS]


class _Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [parameter for parameter in self.params if parameter.param_type_name == "argument"]
        return [*(str(argument.metavar) for argument in arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the options under the heading of their group."""
        sections: dict[str, list[tuple[str, str]]] = {}
        parameters: list[Any] = self.get_params(ctx)
        for parameter in parameters:
            if parameter.param_type_name == "argument":
                sections.setdefault("Arguments", []).append((parameter.metavar.strip("[]."), parameter.help))
            else:
                title = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(title, []).append(parameter.get_help_record(ctx))
        for title, records in sorted(sections.items(), key=lambda section: _SECTIONS.index(section[0])):
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)


def _flattened(function: Callable[..., None]) -> Callable[..., None]:
    """The command as typer needs it: each parameter that is a dataclass becomes the options that are its fields."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if dataclasses.is_dataclass(group := parameter.annotation):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()  # type: ignore[arg-type]
        else:
            parameters.append(parameter)

    def command(**given: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            given[name] = group(**fields)  # type: ignore[operator]
        function(**given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tsindex {tsindex.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact similarity search over time series and symbol sequences.

    \b
    Example:
      tsindex add plant.db logs/
      tsindex find plant.db snippet.csv --plot matches.png
    """


def build(names: list[str]) -> Any:
    """The command line, with these commands in it."""
    app = typer.Typer(
        callback=_root, add_completion=False, rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )  # fmt: skip
    for name in names:
        function = getattr(import_module(f"tsindex.cli.{COMMANDS[name]}"), name)
        app.command(name, cls=_Command, help=inspect.getdoc(function))(_flattened(function))
    return get_command(app)


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    names = arguments[:1] if arguments and arguments[0] in COMMANDS else list(COMMANDS)
    try:
        try:
            build(names).main(arguments or ["--help"], prog_name="tsindex")
        finally:
            sys.stdout.flush()
    except SystemExit as end:
        return int(end.code or 0)
    except BrokenPipeError:
        pass
    except Error as error:
        say(f"Error: {error.message.command}")
    except OSError as error:
        say(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    except MemoryError:
        say("Error: there is not enough memory for this")
    return 1
