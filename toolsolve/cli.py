"""The entry point, which registers every module of `toolsolve.commands`."""

import importlib
import pkgutil
import sys
from typing import NoReturn

import typer

from toolsolve import commands
from toolsolve.errors import CommandError
from toolsolve.terminal import print_error

app = typer.Typer(
    help="Answer questions by calling real, unreliable APIs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    app.add_typer(importlib.import_module(module.name).app)


def main() -> None:
    try:
        app(prog_name="toolsolve")
    except CommandError as error:
        _exit_with_error(str(error), error.exit_code)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        _exit_with_error(message, CommandError.exit_code)


def _exit_with_error(message: str, exit_code: int) -> NoReturn:
    print_error(f"toolsolve: {message}")
    sys.exit(exit_code)
