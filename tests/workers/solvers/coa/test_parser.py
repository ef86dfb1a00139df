import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.solvers.coa.arguments import substitute_references
from workers.solvers.coa.parser import ChainParser
from workers.solvers.coa.steps import CallStep, EntityStep, EquationStep, InvalidStep, SearchStep

FRAGMENTS = [
    *"[](){}\"'\\,=.:+ \n",
    *["y1", "y10", " = y2]", "[f(", "a=", "-Wiki->", "-NER(person)->", "[0]", "3", "max(", "é"],
    *['[f(a="x]", b=[1, y1.c[0]]) = y3]', "[20 + 35 = y1]", "[Bob's film -Wiki-> y5]", "\\ud83d"],
]
chains = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join) | st.text()
literals = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-1e30, 1e30).map(lambda number: round(number, 20))
    | st.text(st.characters(exclude_characters="y", codec="utf-8")),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def parse_chunks(*chunks):
    parser = ChainParser()
    return [step for chunk in chunks for step in parser.feed(chunk)] + parser.close()


@given(chains, st.lists(st.integers(0, 200)))
def test_parsing_is_independent_of_chunk_boundaries(text, split_offsets):
    chunks = [text[start:end] for start, end in pairwise([0, *sorted(split_offsets), None])]
    assert parse_chunks(*chunks) == parse_chunks(text) == parse_chunks(*text)


@given(literals)
def test_any_json_argument_round_trips(value):
    (step,) = parse_chunks(f"So [f(a={json.dumps(value)}) = y1] it is.")
    assert substitute_references(step.arguments, {}) == {"a": value}


def test_a_step_is_returned_as_soon_as_its_bracket_closes():
    parser = ChainParser()
    assert parser.feed('[f(a="]", b=y2.items[0]) = y1') == []
    assert [step.target for step in parser.feed("]")] == ["y1"]


def test_each_step_type_is_recognized():
    steps = parse_chunks(
        "[3 * y2 + 5 = y1] [max(y1, 2) = y8] [y9 = f()] "
        "[Oslo's mayor -Wiki-> y5] [y5 -NER(person)-> y6]"
    )
    assert list(map(type, steps)) == [EquationStep, EquationStep, CallStep, SearchStep, EntityStep]


@pytest.mark.parametrize(
    "prose",
    ["[1]", "[sic]", "[a link](there)", "[see(Bob's note)]", "[2 + 2 = 4]", "[so y1 = it]", "[ a"],
)
def test_bracketed_prose_is_not_a_step(prose):
    assert [step.text for step in parse_chunks(f"{prose} [1 = y1]")] == ["[1 = y1]"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[f(a=1, a=2) = y1]", "twice"),
        ("[f(a=) = y1]", "cannot be read"),
        ("[f(a=1) * 2 = y1]", "stand alone"),
        ("[price_for_shop(a=1)]", "placeholder"),
        ("[3 apples + 2 = y1]", "apples"),
        ("[y1 -NER(colour)-> y2]", "person"),
        ("[f(a=" + "[" * 99 + "]" * 99 + ") = y1]", "nested"),
        ('[f(a="cut', "never closed"),
        ("[y1 + 2", "never closed"),
    ],
)
def test_a_malformed_step_reports_its_syntax_error(text, reason):
    (step,) = parse_chunks(text)
    assert isinstance(step, InvalidStep)
    assert reason in step.reason


def test_code_in_a_step_is_never_executed(tmp_path):
    code = f"open('{tmp_path}/ran', 'w')"
    call, equation = parse_chunks(f"[f(a={code}) = y1] [1 + {code} = y2]")
    assert substitute_references(call.arguments, {}) == {"a": code}
    assert isinstance(equation, InvalidStep)
    assert not list(tmp_path.iterdir())
