"""Force a task's result, to test how an interface presents it."""

from workers import runner


def set_ending(monkeypatch, result):
    """Make the in-process worker end each task of the default solver with `result`."""

    async def return_result(_context):
        return result

    monkeypatch.setitem(runner.SOLVE_FUNCTIONS, "auto", return_result)
