"""The `duelrank` command. Every error that a user can act on ends as one line."""

import gc
import importlib
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from .. import __version__
from ..support.errors import DuelrankError
from ..support.repeating import started_by
from .repeating import command_line

# Each is the function NAME in cli/NAME.py, which keeps its heavy imports inside that function.
COMMANDS: list[str] = [
    "simulate",
    "compare",
    "rerank",
    "record",
    "export",
    "calibrate",
    "study",
    "advise",
    "figures",
    "sweep",
    "check",
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"duelrank {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A lab for pairwise LLM reranking: the same algorithms over synthetic and real judges."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_root)
    for name in COMMANDS:
        app.command(name)(getattr(importlib.import_module(f".{name}", __package__), name))
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status: 1 for an error, 2 for bad usage, 130 for Ctrl-C."""
    try:
        with warnings.catch_warnings(), started_by(command_line(arguments)):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            group = typer.main.get_command(build_app())
            spread = _spread_lists(group, list(arguments)) or ["--help"]
            status = group.main(spread, prog_name="duelrank", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except typer.TyperException as error:
        _report("error", error.format_message())
        return error.exit_code
    except (DuelrankError, OSError, MemoryError) as error:
        _report("error", _describe(error))
        return 1
    if status == 130:
        print("duelrank: interrupted", file=sys.stderr)
    return status if isinstance(status, int) else 0


def main() -> None:
    stream: Any
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # a narrow locale must not lose a finished run's table
    # Scanning the libraries' objects, as they load and again on exit, would take a third of a short command.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _spread_lists(group: Any, arguments: list[str]) -> list[str]:
    """Read `--budgets 100 200` as `--budgets 100 --budgets 200`, unless 200 may be the command's own argument."""
    if len(arguments) < 2 or arguments[0] not in group.commands:
        return arguments
    parameters = group.commands[arguments[0]].params
    if arguments[1].startswith("-") and any(it.param_type_name == "argument" and it.required for it in parameters):
        return arguments
    lists = {flag for parameter in parameters if parameter.multiple for flag in parameter.opts}
    spread: list[str] = []
    for argument in arguments:
        if len(spread) > 2 and spread[-2] in lists and not argument.startswith("-"):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _report(kind: str, message: object) -> None:
    print(f"duelrank: {kind}: {' '.join(str(message).strip().splitlines())}", file=sys.stderr)
