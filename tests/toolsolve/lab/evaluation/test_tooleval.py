import json
from datetime import UTC, datetime

import pytest
from aiohttp import web

from tests.support.lab import add_toolbench_shop, get_last_message, run_command
from tests.support.model import ScriptedModel, make_call_response
from toolsolve.errors import CommandError

PRICE_TOOL = "price_for_corner_shop"


def build_query(query_id, text, *apis):
    shop = {"category_name": "Retail Trade", "tool_name": "Corner Shop"}
    return {
        "query_id": query_id,
        "query": text,
        "api_list": [shop | {"api_name": api} for api in apis],
    }


@pytest.fixture
async def evaluate_queries(served, shop, model, tmp_path):
    """Evaluate four queries: one is answered, one fails, one exceeds a limit, one has no tool."""
    await add_toolbench_shop(served, shop)
    (query_dir := tmp_path / "queries").mkdir()
    first = [
        build_query(1, "good?", "Price", "Missing", "Order"),
        build_query(2, "crash?", "Price"),
    ]
    (query_dir / "G1_tool.json").write_text(json.dumps(first))
    second = [build_query(1, "endless?", "Price"), build_query(2, "toolless?", "Gone")]
    (query_dir / "G2_category.json").write_text(json.dumps(second))

    async def run_evaluation(name, answer, *options):
        def generate_reply(request):
            prompt_text = json.dumps(request["messages"])
            if "crash?" in prompt_text:
                return web.Response(status=401)
            if "tools" not in request:
                return answer if "gave" in prompt_text else f'[{PRICE_TOOL}(item="tea") = y1]'
            has_result = "good?" in prompt_text and request["messages"][-1]["role"] == "tool"
            return answer if has_result else make_call_response(PRICE_TOOL, item="tea")

        model.script = generate_reply
        limits = ("--request", '{"limits": {"max_model_calls": 2}}')
        options = options or ("--solver", "dfsdt")
        await run_command("eval", query_dir, "--out", tmp_path / name, *limits, *options)
        return tmp_path / name

    return run_evaluation


@pytest.fixture
async def run_judge(servers):
    scripted = ScriptedModel()
    scripted.card["id"] = "the-judge"
    url = await servers.start(scripted.get_routes()) + "/v1"

    async def assess_run(run_dir, get_verdict, *options):
        scripted.script = lambda request: json.dumps(
            {"verdict": get_verdict(get_last_message(request))}
        )
        await run_command("judge", run_dir, "--judge-url", url, *options)
        return json.loads((run_dir / "judged.json").read_text())

    assess_run.requests = scripted.requests
    return assess_run


def read_export(run_dir, name):
    return json.loads((run_dir / "tooleval" / f"{name}.json").read_text())


def list_nodes(entry):
    nodes, chain = [], entry["answer"]["answer_details"]
    while chain:
        nodes, chain = [*nodes, chain[0]], chain[0]["next"]
    assert len(nodes) == entry["answer"]["total_steps"]
    return nodes


def list_tool_names(entry):
    return [node["message"]["name"] for node in list_nodes(entry) if node["role"] == "tool"]


@pytest.mark.parametrize("solver", ["dfsdt", "coa"])
async def test_export_includes_every_query_even_failed_ones(evaluate_queries, solver):
    run_dir = await evaluate_queries("run", "It costs 3.", "--solver", solver)
    first, second = read_export(run_dir, "G1_tool"), read_export(run_dir, "G2_category")
    assert list(first) == list(second) == ["1", "2"]
    offered = [tool["name"] for tool in first["1"]["available_tools"]]
    assert offered == [PRICE_TOOL, "missing_for_corner_shop", "Finish"]
    assert list_tool_names(first["1"]) == [PRICE_TOOL, "Finish"]
    assert json.loads(first["1"]["answer"]["final_answer"])["final_answer"] == "It costs 3."
    assert list_tool_names(first["2"]) == list_tool_names(second["2"]) == []


async def test_retrieval_offers_more_than_the_api_list(evaluate_queries):
    run_dir = await evaluate_queries("run", "It costs 3.", "--solver", "dfsdt", "--retrieve")
    offered = [tool["name"] for tool in read_export(run_dir, "G1_tool")["1"]["available_tools"]]
    assert "fare_for_depot" in offered


async def test_only_answers_can_pass_and_the_result_names_the_judge_date_and_backend(
    evaluate_queries, run_judge, capsys
):
    result = await run_judge(await evaluate_queries("run", "It costs 3."), lambda _: "solved")
    assert (result["pass_rate"], result["sets"]["G1_tool"]["sopr"]) == (0.25, 0.5)
    assert [result["statuses"][status] for status in ("answered", "exhausted")] == [1, 1]
    assert len(run_judge.requests) == 3
    assert (result["judge"], result["date"]) == ("the-judge", str(datetime.now(UTC).date()))
    assert (result["run"]["model"], result["run"]["backend"]) == ("scripted", "direct")
    assert result["run"]["templates"]
    assert "Model-labelled by the-judge" in capsys.readouterr().out


async def test_unsure_judge_is_shown_the_calls_and_a_minority_vote_fails(
    evaluate_queries, run_judge
):
    replies = iter(["unsure", "unsure", "solved", "gibberish"])
    run_dir = await evaluate_queries("run", "It costs 3.")
    rates = (await run_judge(run_dir, lambda _: next(replies)))["sets"]["G1_tool"]
    assert (rates["pass_rate"], rates["sopr"], rates["unreadable"]) == (0, 0.25, 1)
    assert [PRICE_TOOL in get_last_message(request) for request in run_judge.requests] == [
        False,
        True,
        False,
        False,
    ]


async def test_win_must_hold_in_both_orders(evaluate_queries, run_judge):
    candidate, baseline = (
        await evaluate_queries("ours", "Tea: 3."),
        await evaluate_queries("theirs", "Cheap."),
    )

    def prefer_first_position(text):
        return "first" if '"second":' in text else "solved"

    def prefer_better_answer(text):
        return "first" if '"first": "Tea' in text else "second" if '"second":' in text else "solved"

    result = await run_judge(candidate, prefer_first_position, "--against", baseline, "--rounds", 1)
    assert (result["win_rate"], result["tie_rate"]) == (0, 1)
    result = await run_judge(candidate, prefer_better_answer, "--against", baseline)
    assert (result["win_rate"], result["tie_rate"]) == (0.25, 0.75)
    request_count = len(run_judge.requests)
    assert await run_judge(candidate, prefer_first_position, "--against", baseline) == result
    assert len(run_judge.requests) == request_count


async def test_unfinished_run_is_not_judged(evaluate_queries, run_judge):
    records = (await evaluate_queries("run", "It costs 3.")) / "records.jsonl"
    records.write_text(records.read_text().partition("\n")[0] + "\n")
    with pytest.raises(CommandError, match="unfinished"):
        await run_judge(records.parent, lambda _: "solved")


async def test_serving_api_key_is_not_sent_to_the_judge(servers, tmp_path, monkeypatch):
    keys = []

    async def reject_request(request):
        keys.append(request.headers.get("Authorization"))
        return web.Response(status=401)

    monkeypatch.setenv("TOOLSOLVE_MODEL_API_KEY", "serving")
    url = await servers.start([web.get("/v1/models", reject_request)])
    with pytest.raises(CommandError, match="TOOLSOLVE_JUDGE_API_KEY"):
        await run_command("judge", tmp_path, "--judge-url", f"{url}/v1")
    assert keys == [None]


@pytest.mark.parametrize(
    ("has_judge_url", "expected_field"), [(False, "prompt"), (True, "messages")]
)
async def test_dialect_setting_applies_only_to_the_serving_model(
    evaluate_queries, model, monkeypatch, has_judge_url, expected_field
):
    run_dir = await evaluate_queries("run", "It costs 3.")
    model.script = lambda _: '{"verdict": "solved"}'
    monkeypatch.setenv("TOOLSOLVE_MODEL_URL", model.url)
    monkeypatch.setenv("TOOLSOLVE_DIALECT", "toolllama")
    await run_command("judge", run_dir, *(["--judge-url", model.url] if has_judge_url else []))
    assert "solved" in str(model.requests[-1][expected_field])


async def test_judge_reads_the_model_api_key_from_the_secrets_directory(
    servers, tmp_path, monkeypatch
):
    keys = []

    async def reject_request(request):
        keys.append(request.headers.get("Authorization"))
        return web.Response(status=401)

    url = await servers.start([web.get("/v1/models", reject_request)])
    (tmp_path / "TOOLSOLVE_MODEL_API_KEY").write_text("from-file")
    monkeypatch.setenv("TOOLSOLVE_SECRETS_DIR", str(tmp_path))
    monkeypatch.setenv("TOOLSOLVE_MODEL_URL", f"{url}/v1")
    with pytest.raises(CommandError):
        await run_command("judge", tmp_path)
    assert keys == ["Bearer from-file"]
