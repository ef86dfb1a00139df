"""Splits an expression into tokens, and rejects ambiguous notation."""

import re
from fractions import Fraction

MAX_EXPRESSION_CHARS = 10_000
MAX_DIGITS = 1000
PI = Fraction("3.141592653589793238462643383279502884")

_SYMBOLS = str.maketrans({"×": "*", "·": "*", "−": "-", "–": "-", "π": " pi "})
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_EXPONENT = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_CURRENCY = "[$€£¥₹]"
_X_AS_OPERATOR = re.compile(rf"(?<=[\d)%])(?: [xX] (?=[\w.(]|{_CURRENCY})|[xX](?=\d|{_CURRENCY}))")
_X_AS_UNKNOWN = re.compile(r"(?<![A-Za-z_])[xX]\d*\b")

_AMBIGUOUS_PATTERNS = {
    r"\b\d{4}-[01]\d-[0-3]\d\b|\b[0-3]?\d/[0-3]?\d/(?:19|20)\d\d\b": (
        "it may be a date; for arithmetic, put spaces around the operators"
    ),
    r"(?<![\w.,])0[xX]\d": "write a hexadecimal number in decimal, or a product with *",
    r"\w{0,20}\S% (?!of |mod |[xX] )[\w.(]+|\b\d+%(?![xX]\d)[(A-Za-z]": (
        "write a% * b for a percentage, or a mod b for a remainder"
    ),
    r"(?<![\w.,])(?<!\d )1/\d%": "write (a/b)% or a / (b%)",
    r" / \d+/\d": "write a / (b/c) or (a / b) / c",
    r"(?:\^|\*\*)(?:1| \d+)/\d": "write a^(b/c) or (a^b) / c",
    r"\b\d+\^\d+[a-df-z]\b": "write a^(b * x) or a^b * x",
    r"(?<![\w./])(?<!/ )\d+ of ": "write a / b or a * b",
}
"""Maps each ambiguous pattern to advice on how to write each of its meanings."""

_REWRITES = {
    # A fraction is one operand in `6 ÷ 1/2`, `2/3 of 9` and `2/3 x`.
    r"÷ ?((?:\d+ )?\d+/\d+)(?![\d.,])": r"÷(\1)",
    r"(\d ?/ ?\d+) of ": r"\1*",
    r"(\d/\d+) (?=[a-z]\d*\b|\()": r"\1*",
    # A percent sign takes no right operand. A sign starts one only as in `10 % -3`.
    r"%(?! ?(?:of|mod) )(?= ?[\w.(])|(?<= )%(?= ?[-+][\w.(])": " mod ",
}

_NUMBER = r"(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?"
_TOKEN = re.compile(
    rf"(?P<currency>{_CURRENCY} ?)?(?P<number>\d+ [1-9]\d*/0*[1-9]\d*|{_NUMBER})"
    r"|[A-Za-z]\w*|\*\*|//|\S",
    re.ASCII,
)
_ROUND_ARGUMENTS = re.compile(r"\d+,[1-9]\d\d ?\)")

type Token = Fraction | str

_ALIASES: dict[str, Token] = {"**": "^", "÷": "/", "pi": PI}


class MathError(ValueError):
    """The expression is invalid or unsupported, or has no unique value."""


class AmbiguousNotationError(MathError):
    def __init__(self, notation: str, advice: str) -> None:
        super().__init__(f"{notation} is ambiguous: {advice}")


def tokenize_expression(expression: str) -> list[Token]:
    """Return the numbers, names and operators of `expression`. Modulo is always `mod`."""
    if len(expression) > MAX_EXPRESSION_CHARS:
        raise MathError(f"the expression is longer than {MAX_EXPRESSION_CHARS} characters")
    tokens: list[Token] = []
    callees: list[Token] = [""]  # The token before each open parenthesis.
    for match in _TOKEN.finditer(_normalize_notation(expression)):
        if match[0] == "(":
            callees.append(tokens[-1] if tokens else "")
        elif match[0] == ")" and len(callees) > 1:
            callees.pop()
        if digits := match["number"]:
            if _may_separate_arguments(match, callees[-1]):
                advice = f"write {digits.replace(',', '')} or {digits.replace(',', ', ')}"
                raise AmbiguousNotationError(f"'{digits}' in {callees[-1]}", advice)
            tokens.append(_parse_number(digits))
        elif not re.fullmatch(_CURRENCY, match[0]):
            tokens.append(_ALIASES.get(match[0], match[0]))
    return tokens


def _may_separate_arguments(number: re.Match[str], callee: Token) -> bool:
    """Return whether a comma in `number` could separate arguments instead of thousands."""
    if number["currency"]:
        return False
    if callee == "round":  # Its second argument is an integer.
        return _ROUND_ARGUMENTS.match(number.string, number.start()) is not None
    return callee in ("min", "max") and re.search(",[1-9]", number[0]) is not None


def _normalize_notation(expression: str) -> str:
    text = " ".join(expression.translate(_SYMBOLS).split())
    text = _EXPONENT.sub(lambda match: f"^({match[0].translate(_SUPERSCRIPTS)})", text)
    if len(currencies := sorted(set(re.findall(_CURRENCY, text)))) > 1:
        raise MathError(f"it mixes {' and '.join(currencies)}; convert to one currency first")
    for pattern, advice in _AMBIGUOUS_PATTERNS.items():
        if match := re.search(pattern, text):
            raise AmbiguousNotationError(f"'{match[0].strip()}'", advice)
    text, product_count = _X_AS_OPERATOR.subn("*", text)
    if product_count and _X_AS_UNKNOWN.search(text):
        raise AmbiguousNotationError("x as both an operator and an unknown", "multiply with *")
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return text


def _parse_number(digits: str) -> Fraction:
    if len(digits) > MAX_DIGITS:
        raise MathError(f"a number has more than {MAX_DIGITS} digits")
    number, *fraction = map(Fraction, digits.replace(",", "").split())
    if fraction and fraction[0] >= 1:
        raise AmbiguousNotationError(f"'{digits}'", "remove the space, or write an operator there")
    return sum(fraction, number)
