"""Reads questions and gold answers from generic files and from benchmarks' formats."""

import re
import sys
from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from app.core.tool import JsonObject
from toolsolve.errors import CommandError
from toolsolve.lab.files import read_rows
from toolsolve.lab.scoring import MatchMode, parse_number

SUFFIXES = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xml"}
FORMAT_NAMES = "JSON Lines, JSON, CSV or XML"
ID_KEYS = ("id", "_id", "query_id", "question_id", "questionid", "qid", "iindex")
TEXT_KEYS = ("question", "question_text", "query", "input", "squestion", "utterance", "qtext")
ANSWER_KEYS = ("answer", "answers", "answers_objects", "target", "targetvalue", "lsolutions")
EQUATION_KEYS = ("equation", "formula", "lequations")

CALCULATOR_ANNOTATION = re.compile(r"<<([^<>=]*)=([^<>=]*)>>")
OPERATOR = re.compile(r"(?<=[\w)])\s*[-+*/]")
DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+")
FREEBASE_NAME = re.compile(r'\(description (?:"((?:[^"\\]|\\.)*)"|([^\s()]+))\)')


class Question(BaseModel):
    id: str
    set: str = Field(description="The stem of the source file's name.")
    text: str
    gold: list[str] = Field([], description="The accepted answers. Empty if a judge must score it.")
    match: MatchMode = "contains"
    steps: int | None = Field(None, description="The step count of the gold solution.")
    rationale: str = Field("", description="GSM8K's solution, with calculator annotations.")
    equation: str = ""
    titles: list[str] = Field([], description="The articles that contain the answer.")
    apis: list[tuple[str, str, str]] = Field([], description="Category, tool and API to offer.")

    @property
    def key(self) -> str:
        return f"{self.set}/{self.id}"


def read_questions(paths: Sequence[Path], limit: int | None = None) -> list[Question]:
    """Read the first `limit` questions of each file in `paths`, expanding directories."""
    questions: dict[str, Question] = {}
    for file in (file for path in paths for file in _list_question_files(path)):
        row_number = 0
        for row_number, (location, row) in enumerate(read_rows(file), 1):
            question = _parse_question(location, row, str(row_number), file.stem)
            if questions.setdefault(question.key, question) is not question:
                raise CommandError(f"{location}: the id {question.id!r} is used twice")
            if row_number == limit:
                break
        if not row_number:
            raise CommandError(f"{file} contains no question")
    return list(questions.values())


def _list_question_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    entries = sorted(path.glob("[!.]*"))
    if files := [file for file in entries if file.suffix.lower() in SUFFIXES]:
        for skipped in (entry for entry in entries if entry not in files):
            print(f"skipped {skipped}: it is not a {FORMAT_NAMES} file", file=sys.stderr)
        return files
    raise CommandError(f"{path} contains no {FORMAT_NAMES} file")


def _parse_question(location: str, row: JsonObject, default_id: str, set_name: str) -> Question:
    try:
        text = _get_first_value(row, TEXT_KEYS) or ""
        if body := row.get("body"):
            # SVAMP omits the final period.
            text = body.strip() + (" " if body.strip()[-1] in ".,:?!" else ". ") + text
        question_id = next(iter(_extract_strings(_get_first_value(row, ID_KEYS))), default_id)
        question = Question(id=question_id, set=set_name, text=text.strip(), **_parse_solution(row))
    except ValidationError as error:
        detail = error.errors()[0]
        raise CommandError(f"{location}: {detail['loc'][0]}: {detail['msg']}") from None
    except ValueError, LookupError, TypeError, AttributeError:
        raise CommandError(f'{location}: expected {{"question": "…", "answer": "…"}}') from None
    if not question.text:
        raise CommandError(f"{location} has no question")
    if not (question.gold or question.apis):
        raise CommandError(f"{location} has no answer")
    for answer in question.gold:
        if question.match == "contains" and DECIMAL_COMMA.fullmatch(answer):
            raise CommandError(f"{location}: write the answer {answer!r} with a decimal point")
    return question


def _parse_solution(row: JsonObject) -> JsonObject:
    """Return the `Question` fields that describe the gold solution in `row`."""
    if "api_list" in row:  # StableToolBench
        apis = [
            (api["category_name"], api["tool_name"], api["api_name"]) for api in row["api_list"]
        ]
        return {"apis": apis, "steps": len(row.get("relevant apis", ())) or None}
    answer = _get_first_value(row, ANSWER_KEYS)
    if isinstance(answer, str) and "\n####" in answer:  # GSM8K
        rationale, _, final_answer = answer.rpartition("\n####")
        steps = len(CALCULATOR_ANNOTATION.findall(rationale)) or None
        return {
            "gold": [final_answer.strip()],
            "match": "number",
            "rationale": rationale,
            "steps": steps,
        }
    gold = _extract_strings(answer)
    if equation := "; ".join(
        _extract_strings(_get_first_value(row, EQUATION_KEYS))
    ):  # SVAMP, ASDiv and MAWPS
        gold = [re.sub(r"\s*\([^()]*\)", "", text) for text in gold]  # ASDiv adds the unit.
        steps = len(OPERATOR.findall(equation)) or None
        return {
            "gold": gold,
            "match": _infer_match_mode(gold),
            "equation": equation,
            "steps": steps,
        }
    titles = _extract_supporting_titles(row)
    is_qa = bool(titles) or isinstance(answer, dict | list) or "targetvalue" in row
    match_mode = "exact" if is_qa and "lsolutions" not in row else _infer_match_mode(gold)
    steps = row.get("steps") or len(titles) or None
    return {"gold": gold, "match": match_mode, "titles": titles, "steps": steps}


def _infer_match_mode(gold: list[str]) -> MatchMode:
    return "contains" if None in map(parse_number, gold) else "number"


def _extract_strings(value: Any) -> list[str]:
    """Flatten a field, in any benchmark's format, to its nonempty strings."""
    match value:
        case None:
            return []
        case float() if not isfinite(value):
            return []
        case list():
            return [text for item in value for text in _extract_strings(item)]
        case {"spans": spans}:  # HotpotQA, as IRCoT prepared it
            return _extract_strings([spans, value.get("number")])
        case dict():  # TriviaQA
            fields = {key.lower(): item for key, item in value.items()}
            return _extract_strings([fields["value"], fields.get("aliases")])
        case str() if value.startswith("(list (description"):  # WebQuestions
            return [quoted or bare for quoted, bare in FREEBASE_NAME.findall(value)]
    return [text] if (text := str(value).strip()) else []


def _extract_supporting_titles(row: JsonObject) -> list[str]:
    """Return HotpotQA's supporting article titles, from any of its common formats."""
    facts = row.get("supporting_facts", ())
    titles = facts["title"] if isinstance(facts, dict) else [title for title, _ in facts]
    for paragraph in row.get("paragraphs") or row.get("contexts") or ():
        if isinstance(paragraph, dict) and _get_first_value(
            paragraph, ("is_gold", "is_supporting")
        ):
            titles.append(paragraph["title"])
    return list(dict.fromkeys(titles))


def _get_first_value(row: JsonObject, keys: Sequence[str]) -> Any:
    return next((row[key] for key in keys if row.get(key) is not None), None)
