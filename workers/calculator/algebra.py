"""Solves nonlinear equations with SymPy, in a subprocess because no timeout can interrupt SymPy.

It reads a JSON list of equations and writes a JSON list of all their real solutions, or null if
it cannot determine them all.
"""

import json
import signal
import sys
from fractions import Fraction
from itertools import product
from math import prod
from typing import Any

import sympy

from workers.calculator.parser import Operation, Tree, find_unknowns, parse_expression

CPU_TIMEOUT_S = 1.2
"""Python and SymPy take another 0.5 s to start, so the total stays under 2 s."""

type Point = dict[Any, Any]
"""Maps SymPy symbols to values."""


class UndeterminedError(Exception):
    """SymPy cannot prove that it has found every solution."""


def build_power(base: Any, exponent: Any) -> Any:
    """Build a power in which an odd root of a negative `base` is real, as in arithmetic."""
    if exponent.is_Rational and exponent.q > 1 and exponent.q % 2:
        negative = (-1) ** exponent.p * (-base) ** exponent
        return sympy.Piecewise((base**exponent, base >= 0), (negative, True))
    return base**exponent


OPERATORS = {
    "=": lambda left, right: left - right,
    "+": sympy.Add,
    "*": sympy.Mul,
    "^": build_power,
    "//": lambda left, right: sympy.floor(left / right),
    "%": sympy.Mod,
    "sqrt": sympy.sqrt,
    "abs": sympy.Abs,
    "floor": sympy.floor,
    "ceil": sympy.ceiling,
    "min": sympy.Min,
    "max": sympy.Max,
}


def to_sympy(tree: Tree) -> Any:
    """Convert `tree` to SymPy. An equation becomes its residual: left minus right."""
    if isinstance(tree, Fraction):
        return sympy.Rational(tree.numerator, tree.denominator)
    if isinstance(tree, str):
        return sympy.Symbol(tree, real=True)
    return OPERATORS[tree.operator](*map(to_sympy, tree.operands))


def find_divisors(tree: Tree) -> list[Any]:
    """Return the divisors in `tree`. SymPy cannot, because it cancels the x of x^2 / x."""
    if not isinstance(tree, Operation):
        return []
    divisors = [divisor for operand in tree.operands for divisor in find_divisors(operand)]
    if tree.operator == "^" and to_sympy(tree.operands[1]).is_negative:
        divisors.append(to_sympy(tree.operands[0]))
    return divisors


def is_rational(expression: Any) -> bool:
    has_integer_powers = all(power.exp.is_Integer for power in expression.atoms(sympy.Pow))
    return bool(has_integer_powers and expression.is_rational_function())


def find_isolated_roots(
    residuals: list[Any], divisor_product: Any, symbols: list[Any]
) -> list[Point] | None:
    """Return every real root of a rational system, or None if it has infinitely many complex ones.

    SymPy's `solve` silently omits the roots that it cannot express as radicals.
    """
    polynomials = [sympy.Poly(residual.as_numer_denom()[0], *symbols) for residual in residuals]
    # Requiring an inverse excludes the roots at which a divisor is zero.
    inverse = sympy.Dummy()
    system = [
        *map(sympy.Poly.as_expr, polynomials),
        inverse * divisor_product.as_numer_denom()[0] - 1,
    ]
    candidates = []
    for symbol in symbols:
        others = [other for other in symbols if other != symbol]
        univariate = sympy.groebner(system, inverse, *others, symbol).exprs[-1]
        if not univariate.free_symbols <= {symbol}:
            return None
        roots = sympy.Poly(univariate, symbol).sqf_part().real_roots()
        candidates.append([root if root.is_Rational else root.evalf(60) for root in roots])
    return [
        dict(zip(symbols, values, strict=True))
        for values in product(*candidates)
        if all(is_polynomial_root(polynomial, values) for polynomial in polynomials)
    ]


def is_polynomial_root(polynomial: Any, values: tuple[Any, ...]) -> bool:
    terms = [
        factor * prod(map(pow, values, powers, strict=True))
        for powers, factor in polynomial.terms()
    ]
    return bool(abs(sum(terms)) <= sum(map(abs, terms)) / 10**50)


def solve_by_substitution(residuals: list[Any]) -> list[Point]:
    """Eliminate one unknown at a time with `solveset`, which, unlike `solve`, omits no root."""
    if any(
        residual.is_number and not sympy.Abs(residual).evalf(50) < 1e-40 for residual in residuals
    ):
        return []
    residuals = [residual for residual in residuals if not residual.is_number]
    if not residuals:
        return [{}]
    residual, symbol, values = isolate_unknown(residuals)
    other_residuals = [other for other in residuals if other is not residual]
    return [
        point | {symbol: value.subs(point)}
        for value in values
        for point in solve_by_substitution([other.subs(symbol, value) for other in other_residuals])
    ]


def isolate_unknown(residuals: list[Any]) -> tuple[Any, Any, list[Any]]:
    """Return one of `residuals`, an unknown in it, and every value at which it is zero."""
    for residual in residuals:
        for symbol in sorted(residual.free_symbols, key=str):
            coefficient = residual.coeff(symbol)
            remainder = residual - coefficient * symbol
            if coefficient.is_number and coefficient and not remainder.has(symbol):
                return residual, symbol, [-remainder / coefficient]
    for residual in (residual for residual in residuals if len(residual.free_symbols) == 1):
        (symbol,) = residual.free_symbols
        roots = sympy.solveset(sympy.piecewise_fold(residual), symbol, sympy.Reals)
        if isinstance(roots, sympy.FiniteSet):
            return residual, symbol, list(roots)
    raise UndeterminedError


def is_real(point: Point, residuals: list[Any]) -> bool:
    """Return whether `point` is real, and every even root in `residuals` is real at `point`."""
    powers = {power for residual in residuals for power in residual.atoms(sympy.Pow)}
    even_roots = [power for power in powers if power.exp.is_Rational and power.exp.q % 2 == 0]
    values = [*point.values(), *(root.subs(point) for root in even_roots)]
    return not any(value.evalf(40, chop=True).has(sympy.I) for value in values)


def find_roots(residuals: list[Any], divisor_product: Any, symbols: list[Any]) -> list[Point]:
    if all(map(is_rational, (*residuals, divisor_product))):
        roots = find_isolated_roots(residuals, divisor_product, symbols)
        if roots is not None:
            return roots
    try:
        roots = solve_by_substitution(residuals)
    except UndeterminedError:
        # `solve` may omit roots, so it can only show that an unknown is free.
        points = sympy.solve(residuals, symbols, dict=True)
        roots = [point for point in points if len(point) < len(symbols)]
    roots = [
        point for point in roots if is_real(point, residuals) and divisor_product.subs(point) != 0
    ]
    if not roots:
        raise UndeterminedError
    return roots


def format_root(value: Any) -> str:
    return str(value if value.is_Rational else value.evalf(40, chop=True))


def solve_system(equations: list[str]) -> list[dict[str, str]] | None:
    trees = [parse_expression(equation) for equation in equations]
    symbols = [
        to_sympy(name) for name in sorted({name for tree in trees for name in find_unknowns(tree)})
    ]
    residuals = [to_sympy(tree) for tree in trees]
    if all(sympy.expand(residual) == 0 for residual in residuals):
        return [{}]
    divisor_product = sympy.Mul(*{divisor for tree in trees for divisor in find_divisors(tree)})
    try:
        roots = find_roots(residuals, divisor_product, symbols)
    except UndeterminedError, NotImplementedError:
        return None
    return [
        {str(name): format_root(value) for name, value in point.items() if value.is_number}
        for point in roots
    ]


if __name__ == "__main__":
    # The signal has no handler, so it kills this process even in C code or if the worker died.
    signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT_S)
    json.dump(solve_system(json.load(sys.stdin)), sys.stdout)
