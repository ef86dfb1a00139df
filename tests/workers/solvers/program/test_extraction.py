import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.solvers.program.attempt import extract_code

CODE = "if True:\n    answer = 1"
PROSE = st.text(st.characters(exclude_characters="`"), max_size=30)
LINES = st.lists(st.from_regex(r"[a-z][a-z =#'`()]{0,20}[a-z]", fullmatch=True), min_size=1)


@given(PROSE, LINES, PROSE, st.sampled_from(["python", "py", "Python", ""]), st.integers(0, 4))
def test_a_block_is_extracted_from_any_prose(before, lines, after, language, indent):
    block = "\n".join(" " * indent + line for line in [f"```{language}", *lines, "```"])

    assert extract_code(f"{before}\n{block}\n{after}") == "\n".join(lines)


@given(PROSE)
def test_prose_has_no_code(text):
    assert extract_code(text) == ""


@pytest.mark.parametrize(
    "reply",
    [
        f"```python\nanswer = 0\n```\nOr rather:\n```python\n{CODE}\n```",
        f"```python\n{CODE}\n```\nIt prints:\n```\n1\n```",
        f'The rows look like:\n```json\n{{"id": 1}}\n```\nSo:\n```python\n{CODE}\n```',
        f"Here it is: ```python\n{CODE}\n```",
    ],
    ids=["revised", "output_block", "json_block", "inline_fence"],
)
def test_the_last_python_block_is_the_program(reply):
    assert extract_code(reply) == CODE


def test_an_unterminated_block_is_not_run():
    assert extract_code(f"```python\n{CODE}") == ""
