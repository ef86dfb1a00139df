import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import get_public_data
from toolsolve.errors import CommandError
from toolsolve.lab.questions import ANSWER_KEYS, read_questions

FORMATS = {
    "plain": ({"question": "Q?", "answer": "Oslo"}, ["Oslo"], "contains", None),
    "plain zero": ({"Question": "Q?", "Answer": 0, "steps": 2}, ["0"], "number", 2),
    "gsm8k": ({"question": "Q?", "answer": "<<1+2=3>>3\n#### 1,003"}, ["1,003"], "number", 1),
    "svamp": ({"Question": "Q?", "Equation": "( 7 - 2 * 1 )", "Answer": 5.0}, ["5.0"], "number", 2),
    "mawps": ({"sQuestion": "Q?", "lEquations": ["X=-1+4"], "lSolutions": [3]}, ["3"], "number", 1),
    "hotpotqa": (
        {"question": "Q?", "answer": "1999", "supporting_facts": [["A", 0], ["A", 1], ["B", 0]]},
        ["1999"],
        "exact",
        2,
    ),
    "nq": ({"question": "Q?", "answer": ["Rome", "Roma"]}, ["Rome", "Roma"], "exact", None),
    "triviaqa": (
        {"Data": [{"Question": "Q?", "Answer": {"Value": "York", "Aliases": ["Jorvik"]}}]},
        ["York", "Jorvik"],
        "exact",
        None,
    ),
    "webquestions": (
        {"utterance": "Q?", "targetValue": '(list (description "New York") (description Ohio))'},
        ["New York", "Ohio"],
        "exact",
        None,
    ),
}


@pytest.fixture
def parse_file(tmp_path):
    def write_and_read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return read_questions([tmp_path / name])

    return write_and_read


@pytest.mark.parametrize("format_name", FORMATS)
def test_each_format_provides_its_gold_answer_and_match_mode(parse_file, format_name):
    row, *expected = FORMATS[format_name]
    (question,) = parse_file("set.json", json.dumps(row))
    assert [question.text, question.gold, question.match, question.steps] == ["Q?", *expected]


def test_asdiv_xml_is_parsed(parse_file):
    (question,) = parse_file(
        "ASDiv.xml",
        '<Set><Problem ID="n1"><Body>Ann has 7 and 2.</Body><Question>How many?</Question>'
        "<Answer>9 (apples)</Answer><Formula>7+2=9</Formula></Problem></Set>",
    )
    assert (question.id, question.text) == ("n1", "Ann has 7 and 2. How many?")
    assert (question.gold, question.steps) == (["9"], 1)


def test_spreadsheet_export_parses_like_plain_csv(parse_file):
    exported = '\ufeffMy quiz;\r\n;\r\n Question ;Answer\r\n"One, two; three?";4\r\n;\r\n'
    assert parse_file("quiz.csv", exported) == parse_file(
        "quiz.csv", 'question,answer\n"One, two; three?",4\n'
    )


@pytest.mark.parametrize(
    ("name", "text", "expected_message"),
    [
        ("a.jsonl", '{"question": "Q", "answer": 1}\n{"question"', "line 2 is not JSON"),
        ("a.jsonl", '{"question": "Q"}', "has no answer"),
        ("a.jsonl", '{"id": 1, "question": "Q", "answer": 1}\n' * 2, "line 2: the id '1' is used"),
        ("a.jsonl", '{"question": "Q", "answer": NaN}', "has no answer"),
        ("a.jsonl", "", "contains no question"),
        ("a.csv", "question,answer\nHow much,1,200\n", "line 2 has more cells"),
        ("a.csv", 'question,answer\n"How much,1\nWhy,2\n', "quotes in the row after the header"),
        ("a.xlsx", "PK", "save it as CSV"),
        ("a.csv", "question;answer\nHow much;2,5\n", "'2,5'"),
        ("a.csv", "a,b\n1,2\n", "needs a header"),
    ],
)
def test_invalid_file_is_rejected_with_the_cause(parse_file, name, text, expected_message):
    with pytest.raises(CommandError, match=expected_message):
        parse_file(name, text)


KEYS = st.sampled_from([*ANSWER_KEYS, "id", "body", "api_list", "steps", "contexts", "value"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(row=st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_row_is_parsed_or_rejected(tmp_path_factory, row):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text(json.dumps({"question": "Q?"} | row))
    try:
        (question,) = read_questions([path])
    except CommandError as error:
        assert str(path) in str(error)
    else:
        assert question.gold or question.apis


@pytest.mark.parametrize(
    ("name", "match"), [("maths", "number"), ("wiki", "exact"), ("toolbench/queries", "contains")]
)
def test_public_data_sets_are_parsed(name, match):
    questions = read_questions([get_public_data(name)], limit=50)
    assert len(questions) >= 100
    assert {question.match for question in questions} == {match}


def test_skipped_file_in_a_directory_is_reported(tmp_path, capsys):
    (tmp_path / "first.jsonl").write_text('{"question": "Q?", "answer": "A"}')
    (tmp_path / "more.xlsx").touch()

    assert len(read_questions([tmp_path])) == 1
    assert "more.xlsx" in capsys.readouterr().err
