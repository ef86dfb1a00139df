import json

from prometheus_client import REGISTRY

PROGRAMS = [
    "answer = 1 / 0",
    'answer = sum(price_for_shop(item="a" * n)["price"] for n in range(1, 31))\nprint(answer)',
]


def count_programs(outcome):
    return REGISTRY.get_sample_value("toolsolve_programs_total", {"outcome": outcome})


async def test_programs_are_reported_with_grouped_calls_and_counted_by_outcome(shop_service, model):
    model.script = [f"```python\n{program}\n```" for program in PROGRAMS]
    expected_counts = {outcome: count_programs(outcome) + 1 for outcome in ("ok", "error")}
    body = {"model": "auto", "stream": True, "messages": [{"role": "user", "content": "Total?"}]}
    response = await shop_service.post("/v1/chat/completions", json=body)

    chunks = [json.loads(line[6:]) for line in response.text.splitlines() if line[6:7] == "{"]
    progress = "".join(c["choices"][0]["delta"].get("reasoning_content", "") for c in chunks)
    first, backtrack, call, second, *summary = progress.strip().split("\n\n")
    assert [first, second] == [f"Program:\n```python\n{program}\n```" for program in PROGRAMS]
    assert backtrack.startswith("Backtracking: ") and "ZeroDivisionError" in backtrack
    assert call.startswith("Calling price_for_shop")
    assert summary == ["Calls: price_for_shop (30)", "Output: 465"]
    assert {outcome: count_programs(outcome) for outcome in expected_counts} == expected_counts
