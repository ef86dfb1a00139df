import pytest

from tests.support.model import make_program_response
from tests.support.store_api import StoreApi


@pytest.fixture
def dialect():
    """Parametrize with "json" for a small model."""
    return "tools"


@pytest.fixture
def settings(settings, dialect):
    settings.dialect = dialect
    return settings


@pytest.fixture
async def store(servers):
    return await StoreApi().start(servers)


@pytest.fixture
async def store_service(service, store):
    await store.register_source(service)
    return service


@pytest.fixture
def run_programs(store_service, model):
    """Solve a task whose model writes `programs` in order, and then repeats the last one.

    `conclusion` is its reply to a request that is not for a program.
    """

    async def solve_task(*programs, query="What is it?", conclusion="NOT FOUND", **request):
        remaining = list(programs)

        def build_reply(body):
            if "```python" not in body["messages"][0]["content"]:
                return conclusion
            return make_program_response(remaining.pop(0) if remaining else programs[-1])

        model.script = build_reply
        return await store_service.solve(query, **{"solver": "program"} | request)

    return solve_task
