"""The position of a call in a search, as its step path gives it.

Calls that the model requested together share a turn: `coa/y1` and `coa/y2` are in the turn `coa`.
A turn extends its parent's name with a dot: `dfsdt/0.1` follows `dfsdt/0` on one branch.
"""


def get_turn(path: str) -> str:
    return path.rpartition("/")[0] or path


def is_ancestor(candidate: str, turn: str) -> bool:
    """Return whether the turn `candidate` precedes `turn` on its branch."""
    return turn.startswith(f"{candidate}.")
