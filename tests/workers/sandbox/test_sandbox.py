import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.sandbox.compiler import compile_program
from workers.sandbox.errors import ProgramError
from workers.sandbox.runner import FunctionResult, Sandbox

NOW = datetime(2026, 7, 1, 12, tzinfo=ZoneInfo("Europe/Oslo"))


class FakeHost:
    """`get_row(n)` returns a row, or fails if `n` is negative. Each wait is one batch."""

    functions = ("get_row", "sleep")

    def __init__(self):
        self.batches = []
        self.fetched = set()
        self.released = asyncio.Event()
        self.released.set()

    def peek_result(self, call):
        [number] = call.args
        if number not in self.fetched:
            return None
        if number < 0:
            return FunctionResult(error="HTTP 404")
        return FunctionResult({"id": number, "next": number + 10})

    async def call_function(self, call, upcoming):
        if self.peek_result(call) is None:
            self.batches.append(sorted({other.args[0] for other in (call, *upcoming)}))
            await self.released.wait()
            self.fetched.update(self.batches[-1])
        return self.peek_result(call)


@pytest.fixture
async def sandbox():
    async with Sandbox() as pool:
        yield pool


ORDINARY_PROGRAMS = [
    "answer = 1 in [1], 'a' not in {'a': 1}, 'b' in 'abc', {'a': 1} in [{'a': 1}], 1 not in []",
    "answer = next(x for x in [1, 2, 3] if x > 1), next((x for x in []), None)",
    "answer = next(row['id'] for row in [{'id': 1}, None] if row['id'])",
    "answer = any(row['id'] for row in [{'id': 1}, None])",
    "answer = all(1 / n > 1 for n in (1, 0)), all(n for n in ()), any(n for n in (0,))",
    "rows = iter([1, 2]); next(rows); answer = next(rows)",
    "d = {'a': 1, 'b': 5}; answer = max(d, key=d.get), sorted(['b', 'A'], key=str.lower)",
    "answer = list(map(str.strip, [' a ']))",
    "d = {'a': 1, 'b': 2}; del d['a']; answer = list(d.items())",
    "def f(n):\n for i in range(n):\n  if i == 3:\n   return\n  yield i\nanswer = list(f(5))",
    "class E(Exception): pass\ntry:\n raise E('x')\nexcept E as e:\n answer = str(e)",
    "class A:\n @property\n def x(self): return 1\nanswer = A().x",
    "from typing import TypedDict\nclass R(TypedDict):\n a: int\nanswer = R(a=1)",
    "from collections import OrderedDict\nanswer = OrderedDict([('a', 1)])",
    "import re\nanswer = re.sub(r'\\d', lambda m: m.group() * 2, 'a1b2'), "
    "re.sub('a', 'b', 'aa', count=1)",
    "from operator import itemgetter\nanswer = sorted([(1, 9), (2, 3)], key=itemgetter(1))",
    "import heapq\nanswer = heapq.nlargest(2, [1, 5, 3]), heapq.nsmallest(1, ['b', 'aa'], key=len)",
    "import calendar\nanswer = calendar.monthrange(2024, 12)[1], "
    "calendar.month_name[3], calendar.isleap(2100)",
    "import string\nanswer = string.punctuation, string.ascii_letters",
    "import urllib.parse\nanswer = urllib.parse.quote('a b/é')",
    "from datetime import date\nd = date(2027, 1, 1)\n"
    "answer = d.isocalendar()[1], d.isocalendar().year",
    "from datetime import datetime, UTC\nanswer = datetime(2026, 1, 1, tzinfo=UTC).isoformat()",
    "import datetime as dt\n"
    "answer = dt.datetime(2026, 1, 1).replace(tzinfo=dt.timezone.utc).isoformat()",
    "from datetime import datetime\nfrom zoneinfo import ZoneInfo\n"
    "t = datetime(2026, 7, 1, 9, tzinfo=ZoneInfo('Europe/Oslo'))\n"
    "answer = t.astimezone(ZoneInfo('America/New_York')).isoformat()",
    "import asyncio\nasync def f(n): return n\n"
    "async def main(): return await asyncio.gather(f(1), f(2))\n"
    "answer = asyncio.run(main())",
    "from dataclasses import dataclass\n@dataclass\nclass P:\n x: int\nanswer = P(1).x",
    "def main():\n global answer\n answer = 1\nif __name__ == '__main__':\n main()",
]


def convert_tuples(value):
    return [convert_tuples(item) for item in value] if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("code", ORDINARY_PROGRAMS)
async def test_ordinary_python_gives_cpythons_result(code, sandbox):
    expected = {"__name__": "__main__"}
    await asyncio.to_thread(exec, code, expected)

    result = await sandbox.run_program(code, FakeHost(), NOW)

    assert (result.error, result.answer) == (None, convert_tuples(expected["answer"]))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("answer = get_row(1).next", 11),
        ("answer = Counter('aab').most_common(1), math.floor(1.5)", [[["a", 2]], 1]),
        ("answer = datetime.now().isoformat()", "2026-07-01T12:00:00"),
        ("answer = datetime.datetime.utcnow().hour", 10),
        ("from tools import get_row\nanswer = get_row(1).keys()", ["id", "next"]),
        ("try:\n get_row(-1)\nexcept:\n answer = 'caught'", "caught"),
        ("print(1)", ...),
    ],
)
async def test_common_shortcuts_work(code, expected, sandbox):
    assert (await sandbox.run_program(code, FakeHost(), NOW)).answer == expected


@pytest.mark.parametrize(
    ("code", "expected_answer", "expected_batches"),
    [
        ("answer = [get_row(n)['id'] for n in (1, 2, 3) if n != 2]", [1, 3], [[1, 3]]),
        (
            "answer = {n: get_row(get_row(n)['next'])['id'] for n in (1, 2)}",
            {1: 11, 2: 12},
            [[1, 2], [11, 12]],
        ),
        ("answer = sum(get_row(a * b)['id'] for a in (1, 2) for b in (1, 3))", 12, [[1, 2, 3, 6]]),
        (
            "def f(n): return get_row(n)['id']\n"
            "answer = []\nfor n in (3, 1):\n answer.append(f(n))",
            [3, 1],
            [[1, 3]],
        ),
        ("answer = max([1, 3, 2], key=lambda n: get_row(n)['next'])", 3, [[1, 2, 3]]),
        ("answer = [3, 1]\nanswer.sort(key=lambda n: get_row(n)['id'])", [1, 3], [[1, 3]]),
        ("answer = [row['id'] for row in map(get_row, (1, 2))]", [1, 2], [[1, 2]]),
        ("for n in (1, 2, 3):\n answer = get_row(n)['id']\n if n == 2: break", 2, [[1], [2]]),
        (
            "answer = 0\nfor _ in range(3):\n answer = get_row(answer)['next']",
            30,
            [[0], [10], [20]],
        ),
    ],
)
async def test_independent_calls_are_sent_together(
    code, expected_answer, expected_batches, sandbox
):
    host = FakeHost()

    result = await sandbox.run_program(code, host, NOW)

    assert (result.error, result.answer, host.batches) == (None, expected_answer, expected_batches)


async def test_speculation_leaves_no_trace_in_the_real_run(sandbox):
    code = "answer = []\nfor n in (1, 2):\n answer.append(n)\n print(n)\n get_row(n)"

    result = await sandbox.run_program(code, FakeHost(), NOW)

    assert (result.answer, result.output) == ([1, 2], "1\n2\n")


@pytest.mark.parametrize(
    ("code", "message", "line"),
    [
        ("x = 1\nimport os", "the module os is not available", 2),
        ("open('data.txt')", "no files", None),
        ("x = (", "SyntaxError", 1),
        ("\n\nfor n in (1, 2):\n    get_row(n)['name']", "KeyError", 3),
        ("x = 1\nget_row(-1)", "HTTP 404", 2),
        ("answer = 'a' in [{'id': 1, 'name': 'a'}]", '{row["name"] for row in rows}', 1),
        ("answer = missing()", "no function named missing", None),
        ("while True:\n try:\n  pass\n except:\n  pass", "endless loop", ...),
        ("answer = 'a' * 10**10", "memory", 1),
        ("while True: get_row(1)", "over 20000 calls", None),
        ("answer = " + "(" * 500 + ")" * 500, "SyntaxError", 1),
        ("answer = 1" + " + 1" * 5000, "nested too deeply", None),
    ],
)
async def test_a_bad_program_gets_a_clear_error_and_the_pool_survives(code, message, line, sandbox):
    error = (await sandbox.run_program(code, FakeHost(), NOW)).error

    assert message in str(error)
    assert line in (..., error.line)
    assert (await sandbox.run_program("answer = 1", FakeHost(), NOW)).answer == 1


async def test_waiting_programs_hold_no_process(sandbox):
    hosts = [FakeHost() for _ in range(40)]
    for host in hosts:
        host.released.clear()
    runs = asyncio.gather(*(sandbox.run_program("answer = get_row(1).id", h, NOW) for h in hosts))
    while not all(host.batches for host in hosts):  # noqa: ASYNC110
        await asyncio.sleep(0.01)

    interpreters = [child for child in psutil.Process().children() if "monty" in child.name()]
    for host in hosts:
        host.released.set()

    assert 0 < len(interpreters) <= max(psutil.cpu_count(), 2)
    assert [result.answer for result in await runs] == [1] * 40


@given(
    st.lists(st.sampled_from(ORDINARY_PROGRAMS), max_size=3),
    st.integers(0, 400),
    st.text(max_size=3),
)
def test_any_text_compiles_or_raises_a_program_error(programs, index, insertion):
    code = "\n".join(programs)
    try:
        compiled = compile_program(code[:index] + insertion + code[index:], ["f"])
    except ProgramError as error:
        assert str(error)
    else:
        assert compiled.source.endswith("_export(answer)")
