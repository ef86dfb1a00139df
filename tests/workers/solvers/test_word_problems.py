import json
import re
from fractions import Fraction

import pytest

from tests.support.chains import FakeSolverContext, build_tool
from tests.support.data import get_public_data
from workers.solvers import coa
from workers.solvers.word_problems.detection import is_word_problem

TOOLS = [
    build_tool("get_order_for_shop", "id", description="Get an order with its shipping weight")
]


def load_gold_rationales(count):
    lines = get_public_data("maths/gsm8k_train.jsonl").read_text().splitlines()[:count]
    return [json.loads(line)["answer"].split("#### ") for line in lines]


async def test_gsm8k_rationales_execute_as_chains_with_one_model_call_each():
    for rationale, _ in load_gold_rationales(300):
        steps = re.findall(r"<<(.*?)=(.*?)>>", rationale)
        names, chain = {}, ""
        for number, (expression, result) in enumerate(steps, 1):
            abstracted = "".join(
                names.get(part, part) for part in re.split(r"([\d.]+)", expression)
            )
            chain += f"[{abstracted} = y{number}] "
            names[result] = f"y{number}"
        if steps:
            context = FakeSolverContext(f"{chain}The answer is y{len(steps)}.")
            await context.solve(coa)
            actual = {event.name: event.value for event in context.events}
            expected = {f"y{n}": float(Fraction(result)) for n, (_, result) in enumerate(steps, 1)}
            assert (actual, len(context.text_requests)) == (pytest.approx(expected, rel=1e-5), 1), (
                chain
            )


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is 17% of 2,350?", True),
        ("Solve 3x + 5 = 20", True),
        ("Mr. Lee has 12 pears and eats a third. How many are left?", True),
        ("If a bus holds 40 people, how many fit in 3 buses?", True),
        ("I placed order 5001 and got 2 parcels. How many are missing?", False),
        ("My order has 3 lamps and 2 desks. What is its shipping weight?", False),
        ("Is it raining at 59.9, 10.7?", False),
        ("If Everest were 20% lower and K2 5% higher, how much taller would K2 be?", False),
        ("Who wrote Dune?", False),
    ],
)
def test_word_problems_are_distinguished_from_tool_requests(question, expected):
    assert is_word_problem(question, TOOLS) is expected
