"""Source that runs inside the sandbox, before a program. The worker never imports it.

`_module_member` stands in for a member of a module that Monty lacks. The rest is called by the
code that the syntax passes generate.
"""

import datetime as _datetime
import re as _re

_datetime_UTC = _datetime.timezone.utc  # noqa: UP017
_collections_OrderedDict = dict
_string_ascii_lowercase = "abcdefghijklmnopqrstuvwxyz"
_string_ascii_uppercase = _string_ascii_lowercase.upper()
_string_ascii_letters = _string_ascii_lowercase + _string_ascii_uppercase
_string_digits = "0123456789"
_string_punctuation = "".join([chr(code) for code in range(33, 127) if not chr(code).isalnum()])
_calendar_month_name = [""] + [_datetime.date(2001, n, 1).strftime("%B") for n in range(1, 13)]
_calendar_month_abbr = [name[:3] for name in _calendar_month_name]
_calendar_day_name = [_datetime.date(2001, 1, n).strftime("%A") for n in range(1, 8)]


def _calendar_monthrange(year, month):
    first_day = _datetime.date(year, month, 1)
    next_month = _datetime.date(year + month // 12, month % 12 + 1, 1)
    return first_day.weekday(), (next_month - first_day).days


def _calendar_isleap(year):
    return _calendar_monthrange(year, 2)[1] == 29


def _operator_itemgetter(*keys):
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple([item[key] for key in keys])


def _operator_attrgetter(name):
    return lambda item: item[name] if isinstance(item, dict) else getattr(item, name)


def _operator_add(left, right):
    return left + right


def _operator_mul(left, right):
    return left * right


def _heapq_nlargest(count, items, key=None):
    return _sorted(items, key=key, reverse=True)[:count]


def _heapq_nsmallest(count, items, key=None):
    return _sorted(items, key=key)[:count]


def _heapq_heapify(heap):
    heap.sort()


def _heapq_heappush(heap, item):
    heap.append(item)
    heap.sort()


def _heapq_heappop(heap):
    return heap.pop(0)


def _urllib_parse_quote(text, safe="/"):
    unescaped = _string_ascii_letters + _string_digits + "_.-~" + safe
    return "".join([chr(b) if chr(b) in unescaped else f"%{b:02X}" for b in text.encode()])


def _re_sub(pattern, replacement, text, count=0, flags=0):
    if isinstance(replacement, str):
        return _re.sub(pattern, replacement, text, count=count, flags=flags)
    parts, position = [], 0
    for match in list(_re.finditer(pattern, text, flags))[: count or None]:
        parts += [text[position : match.start()], replacement(match)]
        position = match.end()
    return "".join(parts) + text[position:]


# Programs are made synchronous, so an "awaitable" is already its value.
def _asyncio_run(value):
    return value


def _asyncio_gather(*values, return_exceptions=False):
    return list(values)


def _asyncio_sleep(seconds):
    _time_sleep(seconds)


def _time_sleep(seconds):
    _call_host("sleep", (seconds,), {})


class _zoneinfo_ZoneInfo:
    def __init__(self, key):
        self.key = key


def _astimezone(moment, tz=None):
    if isinstance(tz, _zoneinfo_ZoneInfo):
        return _convert_to_zone(moment.astimezone(), tz.key)  # noqa: F821
    return moment.astimezone(tz)


def _replace_tzinfo(moment, tzinfo):
    if isinstance(tzinfo, _zoneinfo_ZoneInfo):
        return _convert_to_zone(moment.replace(tzinfo=None), tzinfo.key)  # noqa: F821
    return moment.replace(tzinfo=tzinfo)


class _IsoCalendarDate:
    def __init__(self, moment):
        self.year, self.week, self.weekday = _isocalendar(moment)


def _isocalendar(moment):
    return tuple([int(part) for part in moment.strftime("%G %V %u").split()])


def _next(items, *default):
    return next(iter(items) if isinstance(items, list) else items, *default)


def _lazy_next(list_rows, items, *default):
    for item in items:
        if rows := list_rows(item):
            return rows[0]
    return _next([], *default)


def _lazy_any(list_rows, items):
    return _lazy_next(lambda item: [True for row in list_rows(item) if row], items, False)


def _lazy_all(list_rows, items):
    return _lazy_next(lambda item: [False for row in list_rows(item) if not row], items, True)


def _contains(item, container):
    if isinstance(container, list) and isinstance(item, (str, int)) and container:  # noqa: SIM102
        if isinstance(container[0], dict) and isinstance(container[-1], dict):
            fields = [name for name, value in container[0].items() if type(value) is type(item)]
            example = "{" + f'row["{(fields or ["id"])[0]}"] for row in rows' + "}"
            raise TypeError(f"`in` needs a set of values, not whole rows. Build it like {example}")
    return item in container


def _export(value):
    """Convert the values that would reach the host only as their `repr`."""
    if isinstance(value, dict):
        return {key: _export(item) for key, item in value.items()}
    if type(value).__name__ in ("list", "tuple", "set", "range", "map", "filter", "deque") or (
        type(value).__name__.startswith("dict_")
    ):
        return [_export(item) for item in value]
    return value


_pending_calls = []


def _call_host(name, args, kwargs):
    result = _host(name, _export(args), _export(kwargs))  # noqa: F821
    if result is ...:  # Only in a speculative copy of the program: see speculation.py.
        _pending_calls.append(name)
        raise KeyboardInterrupt
    return result


# Monty cannot suspend inside a callback of a built-in, so these replace the built-ins where the
# callback may call a tool.
def _flat_map(function, items):
    results, pending_count = [], len(_pending_calls)
    for item in items:
        try:  # noqa: SIM105
            results += function(item)
        except KeyboardInterrupt:
            pass
    if len(_pending_calls) > pending_count:
        raise KeyboardInterrupt
    return results


def _map(function, *iterables):
    return _flat_map(lambda arguments: [function(*arguments)], zip(*iterables))  # noqa: B905


def _filter(function, items):
    return _flat_map(lambda item: [item] if function(item) else [], items)


def _sorted(items, key=None, reverse=False):
    items = list(items)
    keys = _map(key, items) if key else items
    indexes = sorted(range(len(items)), key=lambda index: keys[index], reverse=reverse)
    return [items[index] for index in indexes]


def _sort(items, key, reverse=False):
    ordered = _sorted(items, key, reverse)
    items.clear()
    items.extend(ordered)


def _min(*arguments, key, reverse=False, **options):
    ordered = _sorted(arguments[0] if len(arguments) == 1 else arguments, key, reverse)
    return ordered[0] if ordered else min(ordered, **options)


def _max(*arguments, **options):
    return _min(*arguments, reverse=True, **options)
