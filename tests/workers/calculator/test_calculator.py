import asyncio
from contextlib import suppress
from fractions import Fraction

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.servers import wait_until
from workers.calculator import MathError, algebra, calculate, evaluate_expression, format_number

HARD_SYSTEM = "x^7 * y^5 + x^5 * z = 3; y^9 * x + y * z^7 = x^4 + 7; z^11 * x^3 + y^8 = x * z + 5"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("$1,200 × 15%", 180),
        ("17% of 2,350", 399.5),
        ("0.1 + 0.2", 0.3),
        ("1 / 3 * 3", 1),
        ("10 ÷ 3", 3.333333),
        ("2^3^2", 512),
        ("-2**2", -4),
        ("2(3 + 4) − 3 x 4", 2),
        ("1 1/2 + .25", 1.75),
        ("10 % 3 + 7 // 2", 4),
        ("10 % -3", -2),
        ("max(3,4) + 1,000", 1004),
        ("min($1,200, $1,100)", 1100),
        ("max(1,000, sqrt(1,600))", 1000),
        ("200 * (1 + 15%) + 10% of 200", 250),
        ("1 - 20% - 30%", 0.5),
        ("33 1/3% of 90", 30),
        ("3/4 ÷ 1/2", 1.5),
        ("2/3 of 9", 6),
        ("2¹⁰ + 10⁻¹", 1024.1),
        ("floor(sqrt(3)^2) + ceil(sqrt(2) * sqrt(2))", 5),
        ("sqrt(8) - 2sqrt(2)", 0),
        ("2/3 x = 8", "x = 12"),
        ("x^(2/3) = 4", "x = -8 or x = 8"),
        ("x * sqrt(x - 1) = 0; y = x + 1", "x = 1, y = 2"),
        ("round(2.5) + round(1.005, 2)", 4.01),
        ("round(2,500 / 3) + round(1.005,2)", 834.01),
        ("sqrt(2)^2", 2),
        ("1000 * (1 + 0.05 / 12)^360", 4467.744314),
        ("123456789123456789 * 1000 =", 123456789123456789000),
        ("12345678901234567890 + 0.5", "12345678901234567890.5"),
        ("3x + 5 = 20", "x = 5"),
        ("a + b = 10; a - b = 2", "a = 6, b = 4"),
        ("x^2 = 2", "x = -1.414214 or x = 1.414214"),
        ("1000 * (1 + r)^10 = 2000", "r = -2.071773 or r = 0.0717735"),
        ("(x^5 - x - 1) * (x - 2) = 0; y = x^2", "x = 1.167304, y = 1.362599 or x = 2, y = 4"),
        ("1 / (x - 1) = 1 / (x^2 - 1)", "x = 0"),
        ("sqrt(2) * x^3 = 4", "x = 1.414214"),
        ("1.05^x = 2", "x = 14.206699"),
    ],
)
async def test_everyday_notation_is_parsed_and_formatted(expression, value):
    assert await calculate(expression) == value


@pytest.mark.parametrize(
    ("expression", "expected_error"),
    [
        ("9**9**9**9", "too large"),
        ("1e999 * 1e999", "too large"),
        ("9" * 2000, "1000 digits"),
        ("(" * 500 + "1" + ")" * 500, "nested"),
        ("1" + "%2" * 500, "nested"),
        ("1+" * 6000, "longer"),
        ("1 / (2 - 2)", "zero"),
        ("sqrt(-4)", "negative"),
        ("12 apples", "unexpected token 'apples'"),
        ("price * 2", "price has no value"),
        ("__import__('os').getpid()", "unexpected token"),
        ("", "unexpected end"),
        ("x + 1 = x", "no real solution"),
        ("x^2 = -1", "no real solution"),
        ("x^2 / x = 0", "no real solution"),
        ("sqrt(2) * x^5 - x = 3", "too hard"),
        ("x * y = 6", "many solutions"),
        ("A*I=6", "many solutions"),
        ("x + y = 3", "many solutions"),
        ("(x - 2) * (sqrt(2) * x^5 - x - 3) = 0", "too hard"),
        ("$5 + €3", "currency"),
        ("5$3", "unexpected token"),
        ("1 000/4", "unexpected token"),
        ("log(100) = 2", "not one of the functions"),
    ],
    ids=lambda value: value[:20],
)
async def test_an_expression_without_a_unique_value_raises_an_error(expression, expected_error):
    with pytest.raises(MathError, match=expected_error):
        await calculate(expression)


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("max(1,200)", "1200 or 1, 200"),
        ("min(100,250, 300)", "100250 or 100, 250"),
        ("round(1,234)", "1234 or 1, 234"),
        ("round(10/3,100)", "3100 or 3, 100"),
        ("200 + 15%", "a * (1 ± p%)"),
        ("80 - (10% + 5%)", "a * (1 ± p%)"),
        ("10%-3", "a mod -b"),
        ("15% 80", "a% * b"),
        ("15%(80)", "a% * b"),
        ("1/2%", "(a/b)%"),
        ("6/2(1+2)", "a / (b * c)"),
        ("100 / 20% of 50", "a / (b * c)"),
        ("3/4 / 1/2", "a / (b/c)"),
        ("27^1/3", "a^(b/c)"),
        ("2^2x = 64", "a^(b * x)"),
        ("3 of 5", "a / b"),
        ("12 500/5", "remove the space"),
        ("0x10", "hexadecimal"),
        ("2024-03-01 - 2024-01-15", "date"),
        ("2x1 + x2 = 5; x1 - x2 = 1", "multiply with *"),
    ],
)
async def test_ambiguous_notation_is_rejected_with_advice(expression, advice):
    with pytest.raises(MathError, match="ambiguous") as exception_info:
        await calculate(expression)
    assert advice in str(exception_info.value)


def list_solver_processes():
    children = psutil.Process().children()
    return [child for child in children if "algebra" in " ".join(child.cmdline())]


async def test_a_hard_system_times_out_without_blocking_arithmetic():
    hard_task = asyncio.create_task(calculate(HARD_SYSTEM))
    await wait_until(list_solver_processes)
    assert await calculate("2 + 2") == 4
    assert not hard_task.done()
    with pytest.raises(MathError, match="too hard"):
        await hard_task


async def test_cancellation_kills_the_subprocess():
    hard_task = asyncio.create_task(calculate(HARD_SYSTEM))
    (child,) = await wait_until(list_solver_processes)
    hard_task.cancel()
    await asyncio.wait([hard_task])
    assert not child.is_running()


@settings(max_examples=20)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=3, unique=True))
def test_every_real_root_of_a_system_is_found(roots):
    factors = " * ".join(f"(x - ({root}))" for root in roots)
    solutions = algebra.solve_system([f"{factors} * (x^5 - x - 1) = 0", "y = x^2"])
    expected = sorted([*roots, 1.1673039783])
    assert [float(solution["x"]) for solution in solutions] == pytest.approx(expected)
    assert [float(solution["y"]) for solution in solutions] == pytest.approx(
        [x * x for x in expected]
    )


@given(st.fractions(max_denominator=10**6), st.fractions(max_denominator=10**6), st.integers(1))
def test_arithmetic_is_exact(a, b, c):
    assert evaluate_expression(f"({a}) * ({b}) - ({a}) / {c}") == a * b - a / c


@given(st.decimals(-(10**12), 10**12, places=6))
def test_a_short_decimal_is_formatted_exactly(decimal):
    assert evaluate_expression(format_number(Fraction(decimal))) == Fraction(decimal)


FRAGMENTS = [*"0123456789.,+-*/^%()= $xe²٣", "round(", "sqrt(", "max(", "pi", "//", " 1/2", "99"]


@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join) | st.text())
def test_any_text_returns_a_number_or_raises_math_error(text):
    with suppress(MathError):
        assert isinstance(evaluate_expression(text), Fraction)
