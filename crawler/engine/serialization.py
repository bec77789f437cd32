"""Converts between Scrapy requests and tasks. They are stored as JSON, so the frontier holds no code."""

from base64 import b64decode, b64encode
from dataclasses import replace
from enum import Enum
from operator import attrgetter
from typing import Any

from scrapy import Request, Spider
from scrapy.utils.misc import load_object
from scrapy.utils.request import request_from_dict

from campuscrawl.frontier.tasks import PageTask, RequestTask
from campuscrawl.urls import NormalizedUrl, from_href, parse_url

#: `Request.meta` keys that hold the request's task, and the id by which the frontier deduplicates it.
#: The scheduler removes both, so a copy of a downloaded request never inherits them.
TASK_KEY = "frontier_task"
TASK_ID_KEY = "frontier_task_id"

_VERBATIM_META = {"verbatim_url": True}
_DEFAULT_FIELDS = {"method": "GET", "encoding": "utf-8", "meta": _VERBATIM_META}
_get_own_fields = attrgetter("callback", "errback", "body", "headers", "cookies", "cb_kwargs", "flags")
_CONTAINERS = {"$tuple": tuple, "$set": set, "$dict": dict}


class SerializationError(ValueError):
    """A field of a request cannot be stored as JSON."""


def build_request(task: RequestTask, task_id: str, priority: int = 0) -> Request:
    """Return a request that queues `task`, unless the crawl has seen `task_id`."""
    return Request(task.url, priority=priority, meta={**_VERBATIM_META, TASK_KEY: task, TASK_ID_KEY: task_id})


def get_request_task(request: Request) -> RequestTask:
    """Return the task of a request that is being scheduled, adding one if it has none."""
    task: RequestTask | None = request.meta.get(TASK_KEY)
    if task is None:
        task = request.meta[TASK_KEY] = PageTask(request.url)
    elif task.url != request.url:
        # A spider middleware has replaced the URL.
        task = request.meta[TASK_KEY] = replace(task, url=request.url)
        request.meta.pop(TASK_ID_KEY, None)
        request.meta.pop("verbatim_url", None)
    return task


def get_request_url(request: Request) -> NormalizedUrl | None:
    """Return the URL of a request that is being scheduled; None unless it uses http or https."""
    # The URL of a request from `build_request` is already normalized.
    return (
        from_href(request.url)
        if TASK_ID_KEY in request.meta and request.meta.get("verbatim_url")
        else parse_url(request.url)
    )


def encode_request(request: Request, url: str, spider: Spider) -> dict[str, Any]:
    """Return the fields in which `request` differs from a plain GET of `url`."""
    if request.meta == _VERBATIM_META and request.method == "GET" and not any(_get_own_fields(request)):
        return {}
    try:
        fields = request.to_dict(spider=spider)
    except ValueError:
        raise SerializationError("its callback or errback is not a method of the spider") from None
    defaults = {**_DEFAULT_FIELDS, "url": url}
    fields = {name: value for name, value in fields.items() if value and value != defaults.get(name)}
    for name in ("id", "parent_id"):
        fields.pop(name, None)
    # The frontier keeps the priority, which only a request with fields of its own can be asked for.
    return {} if fields.keys() <= {"priority"} else {n: _encode_value(v, n) for n, v in fields.items()}


def decode_request(task: RequestTask, spider: Spider) -> Request:
    """Return the request that downloads `task`."""
    callback = getattr(spider, task.callback_name) if task.callback_name else None
    if not task.request:
        return Request(
            task.url, callback, meta=_VERBATIM_META, errback=getattr(spider, "default_errback", None)
        )
    fields = _decode_value(task.request)
    if "_class" in fields and not issubclass(load_object(fields["_class"]), Request):
        raise ValueError(f"{fields['_class']} is not a subclass of Request")
    request = request_from_dict({"url": task.url, **fields}, spider=spider)
    request.callback = request.callback or callback
    return request


def _encode_value(value: Any, path: str) -> Any:
    """Return `value` as JSON. `path`, such as `meta['item']`, names it in an error."""
    kind = type(value)
    if value is None or kind is bool or (kind is float and value == value):
        return value
    if kind is int and -(2**63) <= value < 2**63:
        return value
    if isinstance(value, str) and not isinstance(value, Enum):
        # lxml returns text as a subclass of str, which every CrawlSpider puts in `meta`.
        return "".join(value) if kind is not str else value
    if kind is bytes:
        return {"$bytes": b64encode(value).decode()}
    if kind in (list, tuple, set):
        items = [_encode_value(item, f"{path}[{index}]") for index, item in enumerate(value)]
        return items if kind is list else {f"${kind.__name__}": items}
    if kind is not dict:
        raise SerializationError(f"{path} is of type {kind.__name__}, which JSON cannot hold")
    pairs = [
        [_encode_value(key, path), _encode_value(item, f"{path}[{key!r}]")] for key, item in value.items()
    ]
    has_plain_keys = all(type(key) is str and not key.startswith("$") for key, _ in pairs)
    return dict(pairs) if has_plain_keys else {"$dict": pairs}


def _decode_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode_value(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag = next(iter(value), "")
    if tag == "$bytes":
        return b64decode(value[tag])
    if tag in _CONTAINERS:
        return _CONTAINERS[tag](_decode_value(value[tag]))
    return {key: _decode_value(item) for key, item in value.items()}
