from tests.support.replay import replay_searches
from tests.support.searches import load_recorded_searches


async def test_recorded_searches_replay_with_near_minimal_calls(redis_client, tmp_path):
    """Replay every fifth search. bench/replay.py replays all of them."""
    statistics = await replay_searches(load_recorded_searches()[::5], redis_client.url, tmp_path)
    assert statistics["diverged"] == []
    assert 0 < statistics["calls_sent"] <= 1.15 * statistics["fewest_calls"]
