"""A journal whose sink is a list, for unit tests of worker components."""

from workers.journal import Journal


class ListSink:
    is_draining = False

    def __init__(self):
        self.events = []
        self.values = {}

    async def append_events(self, events, usage):
        self.events += events

    async def check_durability(self):
        pass

    async def sync_to_disk(self):
        pass

    async def store_value(self, value):
        self.values[value.id] = value
        return True

    async def load_value(self, value_id):
        return self.values.get(value_id)


def create_journal(recorded_events=()):
    """Return a journal and the list that receives its new events."""
    sink = ListSink()
    return Journal("task", list(recorded_events), sink), sink.events
