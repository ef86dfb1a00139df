"""Parses everyday math notation into a syntax tree that can represent only arithmetic."""

import re
from fractions import Fraction
from typing import NamedTuple

from workers.calculator.tokenizer import (
    PI,
    AmbiguousNotationError,
    MathError,
    Token,
    tokenize_expression,
)

MAX_NESTING_DEPTH = 40

_VARIADIC = range(2, 1000)
FUNCTION_ARITIES = {
    **dict.fromkeys(["sqrt", "abs", "floor", "ceil"], range(1, 2)),
    **dict.fromkeys(["min", "max"], _VARIADIC),
    "round": range(1, 3),
}
"""The valid argument counts of each function."""

_PERCENT = Fraction(1, 100)
_MINUS_ONE = Fraction(-1)
"""Both are compared by identity, to distinguish `15%` and `-x` from other products."""


class Operation(NamedTuple):
    operator: str
    operands: tuple[Tree, ...]


type Tree = Fraction | str | Operation
"""A number, an unknown's name, or an operator or function with its operands."""


def parse_expression(text: str) -> Tree:
    """Parse an expression or an equation, or raise `MathError`. An equation's root is `=`."""
    parser = _ExpressionParser(tokenize_expression(text))
    tree = parser.parse_sum()
    if parser.consume_symbol("="):
        tree = Operation("=", (tree, parser.parse_sum()))
    if parser.next_token is not None:
        raise parser.build_syntax_error()
    return tree


def find_unknowns(tree: Tree) -> set[str]:
    if isinstance(tree, Operation):
        return {name for operand in tree.operands for name in find_unknowns(operand)}
    return {tree} if isinstance(tree, str) else set()


class _ExpressionParser:
    """A recursive descent parser."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens[::-1]
        self._depth = 0

    @property
    def next_token(self) -> Token | None:
        return self._tokens[-1] if self._tokens else None

    def consume_symbol(self, *symbols: str) -> str | None:
        if isinstance(self.next_token, str) and self.next_token in symbols:
            return str(self._tokens.pop())
        return None

    def build_syntax_error(self) -> MathError:
        if self.next_token is None:
            return MathError("unexpected end of the expression")
        return MathError(
            f"unexpected token '{self.next_token}'; use only numbers and + - * / ^ ( )"
        )

    def parse_sum(self) -> Tree:
        terms = [self._parse_product()]
        while sign := self.consume_symbol("+", "-"):
            terms.append(
                self._parse_product() if sign == "+" else _negate_tree(self._parse_product())
            )
        _check_percentages(terms)
        return _join_operands("+", terms)

    def _parse_product(self) -> Tree:
        factors = [self._parse_factor()]
        initial_depth = self._depth
        previous_symbol = None
        while (
            symbol := self.consume_symbol("*", "/", "//", "mod", "of")
        ) or self._is_implicit_multiplication():
            if previous_symbol in ("/", "//", "mod") and symbol in (None, "of"):
                raise AmbiguousNotationError(
                    "an implied * after /", "write a / (b * c) or a / b * c"
                )
            previous_symbol = symbol
            if symbol == "/":
                factors.append(Operation("^", (self._parse_factor(), Fraction(-1))))
            elif symbol in ("//", "mod"):
                self._increase_depth()
                operands = (_join_operands("*", factors), self._parse_factor())
                factors = [Operation("//" if symbol == "//" else "%", operands)]
            else:
                factors.append(self._parse_factor())
        self._depth = initial_depth
        return _join_operands("*", factors)

    def _is_implicit_multiplication(self) -> bool:
        """Return whether a factor follows, as in `2(3 + 4)`, `2pi` or `3x`, but not `3 apples`."""
        name = self.next_token
        if isinstance(name, str):
            return name in FUNCTION_ARITIES or bool(re.fullmatch(r"\(|[a-z]\d*", name))
        return name is PI

    def _parse_factor(self) -> Tree:
        self._increase_depth()
        if sign := self.consume_symbol("+", "-"):
            tree = self._parse_factor() if sign == "+" else _negate_tree(self._parse_factor())
        else:
            tree = self._parse_atom()
            if self.consume_symbol("%"):
                tree = Operation("*", (tree, _PERCENT))
            if self.consume_symbol("^"):
                tree = Operation("^", (tree, self._parse_factor()))
        self._depth -= 1
        return tree

    def _parse_atom(self) -> Tree:
        if function := self.consume_symbol(*FUNCTION_ARITIES):
            return self._parse_call(function)
        if self.consume_symbol("("):
            return self._close_parenthesis(self.parse_sum())
        token = self.next_token
        if isinstance(token, Fraction) or (token and token.isascii() and token[0].isalpha()):
            self._tokens.pop()
            if (
                isinstance(token, str)
                and len(token) > 1
                and token.isalpha()
                and self.next_token == "("
            ):
                raise MathError(
                    f"{token} is not one of the functions {', '.join(FUNCTION_ARITIES)}"
                )
            return token
        raise self.build_syntax_error()

    def _parse_call(self, function: str) -> Tree:
        if not self.consume_symbol("("):
            raise self.build_syntax_error()
        operands = [self.parse_sum()]
        while self.consume_symbol(","):
            operands.append(self.parse_sum())
        if len(operands) not in FUNCTION_ARITIES[function]:
            raise MathError(f"{function} cannot take {len(operands)} arguments")
        return self._close_parenthesis(Operation(function, tuple(operands)))

    def _close_parenthesis(self, tree: Tree) -> Tree:
        if not self.consume_symbol(")"):
            raise self.build_syntax_error()
        return tree

    def _increase_depth(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING_DEPTH:
            raise MathError(f"the expression is nested more than {MAX_NESTING_DEPTH} deep")


def _check_percentages(terms: list[Tree]) -> None:
    """Reject `200 + 15%`, which is 230 on a calculator and 200.15 in a spreadsheet."""
    other_terms = [term for term in terms if not _is_percentage(term)]
    if len(other_terms) < len(terms) and other_terms not in ([], [Fraction(1)]):
        advice = "write a * (1 ± p%), a ± p / 100 or, for a remainder, a mod -b"
        raise AmbiguousNotationError("a sum of a number and a percentage", advice)


def _is_percentage(tree: Tree) -> bool:
    match tree:
        case Operation("+", terms):
            return all(map(_is_percentage, terms))
        case Operation("*", (left, right)):
            return right is _PERCENT or (left is _MINUS_ONE and _is_percentage(right))
    return False


def _negate_tree(tree: Tree) -> Tree:
    return Operation("*", (_MINUS_ONE, tree))


def _join_operands(operator: str, operands: list[Tree]) -> Tree:
    return operands[0] if len(operands) == 1 else Operation(operator, tuple(operands))
