"""Run each file of the data set `cases` through a gateway, a worker and a mock API.

The data set's README describes the format. Run one case with `-k null-dropped`.
"""

import json
from contextlib import suppress
from dataclasses import dataclass

import pytest

from tests.support.case_servers import MockHttpApi, MockMcpServer
from tests.support.data import DATA, get_public_data
from tests.support.model import ScriptedResponse
from tests.support.service import filter_steps

# Without the data set, one placeholder case reports the skip and its reason.
CASE_NAMES = sorted(path.stem for path in (DATA / "cases").glob("*.json")) or ["missing"]
SOURCE_NAME = "mock"


@dataclass
class Observation:
    """What the mock API and the model received during one task."""

    requests: list
    tool_definitions: str
    model_input: str
    last_result: dict


@pytest.mark.parametrize("case_name", CASE_NAMES)
async def test_a_case_has_its_expected_outcome(case_name, service, servers, model):
    case = json.loads(get_public_data(f"cases/{case_name}.json").read_text(encoding="utf-8"))
    observation = await run_case(case, service, servers, model)

    accepted_outcomes = [case["expected"], *case.get("also_accepted", [])]
    mismatches = [list(find_mismatches(observation, outcome)) for outcome in accepted_outcomes]
    assert [] in mismatches, "\n".join([case["about"], *mismatches[0]])


async def run_case(case, service, servers, model):
    api = await register_source(case, service, servers)
    tools = (await service.get("/tools", params={"source": SOURCE_NAME})).json()["items"]
    tool_names = {tool["operation"]: tool["name"] for tool in tools}
    model.script = [
        *(
            ScriptedResponse(calls=((tool_names[call["tool"]], call["arguments"]),))
            for call in case["calls"]
        ),
        "Done.",
    ]
    task = await service.solve(solver="dfsdt", tools=[SOURCE_NAME], writes="allow")
    assert not model.script, f"the task ended before the model's last turn: {task['error']}"

    # Assistant messages are excluded because they repeat the scripted arguments.
    messages = [
        message for message in model.requests[-1]["messages"] if message["role"] in ("user", "tool")
    ]
    functions = [tool["function"] for tool in model.requests[0]["tools"]]
    definitions = [function for function in functions if function["name"] in tool_names.values()]
    return Observation(
        requests=api.requests,
        tool_definitions=json.dumps(definitions, ensure_ascii=False),
        model_input="\n".join(message["content"] for message in messages),
        last_result=filter_steps(task, "result")[-1],
    )


async def register_source(case, service, servers):
    """Start the case's mock server, register it as a source, and return it."""
    if "mcp_tools" in case:
        api = MockMcpServer(case["api_replies"], case["mcp_tools"])
        source = {"mcp_url": "{{API}}/mcp"}
    else:
        api = MockHttpApi(case["api_replies"])
        source = {"document": case["document"]}
    api_url = await servers.start(api.get_routes())
    body = json.dumps(source | case.get("options", {})).replace("{{API}}", api_url)
    response = await service.put(f"/sources/{SOURCE_NAME}", json=json.loads(body))
    assert response.is_success, response.text
    return api


def find_mismatches(observation, expected):
    """Yield a message for each difference between `observation` and one accepted outcome."""
    for key, value in expected.items():
        match key:
            case "requests":
                yield from find_request_mismatches(observation.requests, value)
            case "offered":
                yield from find_missing_strings(key, observation.tool_definitions, value)
            case "model_reads":
                yield from find_missing_strings(key, observation.model_input, value)
            case "model_is_told":
                if (observation.last_result["outcome"] != "ok") != value:
                    yield f"model_is_told: the last result is {observation.last_result}"
            case _:
                raise ValueError(f"unknown key in an expected outcome: {key!r}")


def find_missing_strings(key, text, expected_strings):
    for string in expected_strings:
        if string not in text:
            yield f"{key}: {string!r} is not in {text}"


def find_request_mismatches(requests, expected_requests):
    if len(requests) != len(expected_requests):
        yield f"requests: expected {len(expected_requests)}, received {len(requests)}: {requests}"
        return
    for index, (request, expected) in enumerate(zip(requests, expected_requests, strict=True)):
        for key, expected_value in expected.items():
            value = request[key]
            if key == "headers":
                value = {name: value.get(name) for name in expected_value}
            if normalize_value(key, value) != normalize_value(key, expected_value):
                yield f"requests[{index}].{key}: expected {expected_value}, received {value}"


def normalize_value(key, value):
    """Remove what has no meaning on the wire: the order of different names, and JSON spacing."""
    if key in ("query", "form"):
        value = sorted(
            ([name, compact_json(text)] for name, text in value), key=lambda pair: pair[0]
        )
    # Unlike Python's equality, JSON text distinguishes true from 1.
    return json.dumps(value, sort_keys=True)


def compact_json(text):
    if text.startswith(("{", "[")):
        with suppress(ValueError):
            return json.dumps(json.loads(text), separators=(",", ":"))
    return text
