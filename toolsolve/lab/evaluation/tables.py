"""Terminal tables of percentages and confidence intervals."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from toolsolve.terminal import escape_control_characters


def format_percentage(fraction: float | None, sign: str = "") -> str:
    """Format `fraction` without a percent sign. `sign` is a format specifier, such as `+`."""
    return "" if fraction is None else f"{100 * fraction:{sign}.1f}"


def format_interval(interval: Sequence[float] | None, sign: str = "") -> str:
    return " to ".join(format_percentage(bound, sign) for bound in interval or ())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(map(escape_control_characters, header)):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(escape_control_characters, row))
    Console(markup=False, emoji=False, highlight=False).print(table)
    if caption:
        print(escape_control_characters(caption))
