"""Exact arithmetic and linear systems, with size limits so that they can run in the worker."""

import math
from collections.abc import Callable, Sequence
from decimal import Context, Decimal
from fractions import Fraction

from workers.calculator.parser import Operation, Tree
from workers.calculator.tokenizer import MathError

MAX_BITS = 4096
CONSTANT_TERM = ""

type LinearForm = dict[str, Fraction]
"""Maps each unknown to its coefficient and `CONSTANT_TERM` to the constant. Zeros are omitted."""

_ROOT_CONTEXT = Context(prec=60)
_ROOT_TOLERANCE = Fraction(1, 10**37)
"""The relative error that a few operations on 40-digit roots can accumulate."""


class NonlinearError(Exception):
    """The expression is not linear in its unknowns."""


def to_linear_form(tree: Tree) -> LinearForm:
    """Evaluate `tree`, or raise `NonlinearError`. An equation evaluates to left minus right."""
    if isinstance(tree, Fraction):
        return _build_constant(tree)
    if isinstance(tree, str):
        return {tree: Fraction(1)}
    operands = [to_linear_form(operand) for operand in tree.operands]
    form = _apply_operator(tree.operator, operands)
    if (
        form.keys() == {CONSTANT_TERM}
        and form[CONSTANT_TERM].denominator > 10**20
        and _has_root(tree)
    ):
        terms = operands if tree.operator == "+" else [form]
        magnitude = max(abs(term.get(CONSTANT_TERM, Fraction())) for term in terms)
        return _drop_rounding_error(form[CONSTANT_TERM], magnitude)
    return form


def _apply_operator(operator: str, operands: list[LinearForm]) -> LinearForm:
    result, *other_operands = operands
    if operator in ("+", "=", "*"):
        for operand in other_operands:
            if operator == "*":
                result = _multiply_forms(result, operand)
            else:
                result = _add_scaled(result, operand, Fraction(1 if operator == "+" else -1))
        return result
    try:
        return _build_constant(_FUNCTIONS[operator](*map(get_constant, operands)))
    except ZeroDivisionError:
        raise MathError("it divides by zero") from None


def _has_root(tree: Tree) -> bool:
    if not isinstance(tree, Operation):
        return False
    exponent = tree.operands[-1] if tree.operator == "^" else Fraction()
    is_integer = isinstance(exponent, Fraction) and exponent.is_integer()
    return tree.operator == "sqrt" or not is_integer or any(map(_has_root, tree.operands))


def _drop_rounding_error(value: Fraction, magnitude: Fraction) -> LinearForm:
    """Return the short fraction that `value` approximates, so that `floor(sqrt(3)^2)` is 3."""
    nearest = value.limit_denominator(10**6)
    return _build_constant(
        nearest if abs(value - nearest) <= magnitude * _ROOT_TOLERANCE else value
    )


def get_constant(form: LinearForm) -> Fraction:
    """Return the value of `form`, or raise `NonlinearError` if it contains an unknown."""
    if form.keys() - {CONSTANT_TERM}:
        raise NonlinearError
    return form.get(CONSTANT_TERM, Fraction())


def solve_linear_system(equations: Sequence[LinearForm]) -> list[dict[str, Fraction]]:
    """Solve by Gauss-Jordan elimination. Return no solution, or one without the free unknowns."""
    pivots: dict[str, LinearForm] = {}
    for row in equations:
        for name, pivot in pivots.items():
            row = _eliminate_unknown(name, row, pivot)
        if name := max(row, default=CONSTANT_TERM):
            pivots = {
                other: _eliminate_unknown(name, pivot, row) for other, pivot in pivots.items()
            }
            pivots[name] = row
        elif row:
            return []
    determined = {name: row for name, row in pivots.items() if row.keys() <= {name, CONSTANT_TERM}}
    return [
        {name: -row.get(CONSTANT_TERM, Fraction()) / row[name] for name, row in determined.items()}
    ]


def _eliminate_unknown(name: str, row: LinearForm, pivot: LinearForm) -> LinearForm:
    return _add_scaled(row, pivot, -row[name] / pivot[name]) if name in row else row


def _add_scaled(left: LinearForm, right: LinearForm, factor: Fraction) -> LinearForm:
    """Return `left + factor * right`."""
    total = left | {name: _check_size(left.get(name, 0) + factor * right[name]) for name in right}
    return {name: value for name, value in total.items() if value}


def _multiply_forms(left: LinearForm, right: LinearForm) -> LinearForm:
    if left.keys() <= {CONSTANT_TERM}:
        left, right = right, left
    return _add_scaled({}, left, get_constant(right))


def _build_constant(value: Fraction | int) -> LinearForm:
    return {CONSTANT_TERM: _check_size(Fraction(value))} if value else {}


def _count_bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _check_size(value: Fraction) -> Fraction:
    if _count_bits(value) > MAX_BITS:
        raise MathError("a number in it is too large")
    return value


def _compute_power(base: Fraction, exponent: Fraction) -> Fraction:
    if not base:
        return base ** ((exponent > 0) - (exponent < 0))
    if exponent.denominator == 1 and (_count_bits(base) - 1) * abs(exponent) < MAX_BITS:
        exact = base**exponent.numerator
        if _count_bits(exact) <= MAX_BITS:
            return exact
    if base < 0 and exponent.denominator % 2 == 0:
        raise MathError("it takes an even root of a negative number")
    # Roots, and powers with long fractions such as 1.004^360, are accurate to 40 digits.
    logarithm = _ROOT_CONTEXT.multiply(
        _ROOT_CONTEXT.ln(_to_decimal(abs(base))), _to_decimal(exponent)
    )
    if abs(logarithm) > MAX_BITS * math.log(2):
        raise MathError("a number in it is too large")
    sign = -1 if base < 0 and exponent.numerator % 2 else 1
    return sign * Fraction(Context(prec=40).exp(logarithm))


def _to_decimal(value: Fraction) -> Decimal:
    return _ROOT_CONTEXT.divide(value.numerator, value.denominator)


def _round_half_up(value: Fraction, decimal_places: Fraction = Fraction()) -> Fraction:
    """Round `value` to `decimal_places`, with ties away from zero."""
    if decimal_places.denominator != 1:
        raise MathError("round takes a whole number of places")
    scale = _compute_power(Fraction(10), decimal_places)
    return math.trunc(value * scale + Fraction(1 if value > 0 else -1, 2)) / scale


_FUNCTIONS: dict[str, Callable[..., Fraction | int]] = {
    "^": _compute_power,
    "//": lambda left, right: left // right,
    "%": lambda left, right: left % right,
    "sqrt": lambda value: _compute_power(value, Fraction(1, 2)),
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "round": _round_half_up,
    "min": min,
    "max": max,
}
