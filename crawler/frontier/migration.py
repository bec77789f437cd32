"""Reads the task payloads of frontier format 1, in which the presence of a key selected the kind of task."""

from typing import Any

_RETRY_COUNTERS = {
    "tries": "failures",
    "failures": "failures",
    "refusals": "overloads",
    "outages": "connections",
}
_COMMON_FIELDS = {
    "request": "request",
    "ticket": "local_id",
    "owner": "owner",
    "named": "is_host_named",
    "shown": "masked_urls",
}
_PAGE_FIELDS = {
    "source": "source",
    "attachment": "is_attachment",
    "chain": "redirect_chain",
    "cookie_set": "has_new_cookie",
    "sessionless": "is_sessionless",
    "then": "attachment_url",
}
_ROBOTS_FIELDS = {
    "for": "page_url",
    "id": "task_id",
    "since": "failing_since",
    "pages": "page_count",
    "hops": "redirect_count",
}
_SITEMAP_FIELDS = {"nesting": "index_depth", "hops": "redirect_count"}
_COMPARISON_FIELDS = {"disguise": "profile_index", "flag": "detection", "blind": "is_inconclusive"}


def upgrade_payload(values: list[Any]) -> list[Any]:
    """Return a decoded payload of format 1 in format 2. The kinds are those of `Task.kind`."""
    url, depth, prefix_length, suffix, *rest = values
    extra: dict[str, Any] = rest[0] if rest else {}

    def rename_keys(names: dict[str, str]) -> dict[str, Any]:
        return {new: extra[old] for old, new in names.items() if extra.get(old)}

    if "://" not in url:
        return [6, "", 0, 0, "", {"action": url}]
    if "revisit" in extra:
        return [5, url, depth, prefix_length, suffix, {"is_second_pass": "late" in extra}]
    options = {**rename_keys(_COMMON_FIELDS), "retry_counts": rename_keys(_RETRY_COUNTERS)}
    options["cookies"] = [
        [
            name,
            value,
            site.removeprefix("https:") + ".local" * ("." not in site),
            "/",
            site.startswith("https:"),
            None,
        ]
        for site, cookies in extra.get("cookies", {}).items()
        for name, value in cookies.items()
    ]
    if "for" in extra:
        kind, own_options = 1, rename_keys(_ROBOTS_FIELDS)
    elif "sitemap" in extra:
        kind, own_options = 2, {**rename_keys(_SITEMAP_FIELDS), "is_guessed": extra["sitemap"] == "guessed"}
    elif "disguise" in extra:
        kind, own_options = 3, rename_keys(_COMPARISON_FIELDS)
    else:
        kind, own_options = 0, {**rename_keys(_PAGE_FIELDS), "is_recheck": "recheck" in extra}
        if "barren" in extra:
            own_options["suspicion"] = [extra["barren"], extra.get("shape", "")]
    return [kind, url, depth, prefix_length, suffix, options | own_options]
