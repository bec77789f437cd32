"""Assignment of findings to incidents, by the hashes of their values.

Incidents are computed when findings are read, so they need no coordination between workers and no migration.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from campuscrawl.findings.record import get_value_hashes, is_contact
from campuscrawl.findings.url_types import is_derived_url
from campuscrawl.store.protocol import Record
from campuscrawl.urls.normalize import compute_digest

#: Each value is indexed for at most this many clusters, so that one in a site's template costs linear time.
_MAX_CLUSTERS_PER_VALUE = 20


def compute_incident_ids(findings: Iterable[Record]) -> dict[str, str]:
    """Return the incident id of each of `findings`, which are the stored records of one host in all states.

    The id is derived from the incident's oldest finding, so it persists as URLs are added and fixed.
    """
    groups: dict[str, list[Record]] = defaultdict(list)
    for finding in findings:
        # The value of an exposed file is only its type, which two unrelated dumps share.
        groups[finding["id" if finding["kind"] == "exposed_file" else "group"]].append(finding)
    clusters, groups_by_kind = [], defaultdict(list)
    for group in groups.values():
        if group[0]["kind"] == "exposed_file" or all(map(is_contact, group)):
            clusters.append(group)
        else:
            groups_by_kind[group[0]["kind"]].append(group)
    for kind_groups in groups_by_kind.values():
        clusters += _merge_groups(kind_groups)
    incident_ids = {}
    for cluster in clusters:
        _, oldest_id = min((finding["first_seen"], finding["id"]) for finding in cluster)
        incident_id = compute_digest(f"incident {oldest_id}")[:16]
        incident_ids.update({finding["id"]: incident_id for finding in cluster})
    return incident_ids


def _merge_groups(groups: Sequence[list[Record]]) -> list[list[Record]]:
    """Merge the `groups` of equal values that overlap.

    A group joins one cluster at most, so a feed or a home page that repeats two leaks does not merge them.
    """
    value_sets = [set(group[0].get("sketch") or get_value_hashes(group[0])) for group in groups]
    if len(set().union(*value_sets)) == sum(map(len, value_sets)):
        return list(groups)
    is_derived = [all(is_derived_url(finding["url"]) for finding in group) for group in groups]
    clusters: list[list[Record]] = []
    sizes: list[int] = []
    indexes_by_value: dict[str, set[int]] = defaultdict(set)
    for position in sorted(
        range(len(groups)), key=lambda n: (is_derived[n], len(value_sets[n]), groups[n][0]["group"])
    ):
        values = value_sets[position]
        overlaps = Counter(index for value in values for index in indexes_by_value.get(value, ()))
        matches = (
            (-overlap, -sizes[index], index)
            for index, overlap in overlaps.items()
            if _is_same_leak(overlap, len(values), sizes[index], is_derived=is_derived[position])
        )
        *_, index = min(matches, default=(0, 0, len(clusters)))
        is_new = index == len(clusters)
        if is_new:
            clusters.append([])
            sizes.append(0)
        clusters[index] += groups[position]
        if is_new or not is_derived[position]:
            sizes[index] = len(values)
            for value in values:
                if len(indexes := indexes_by_value[value]) < _MAX_CLUSTERS_PER_VALUE:
                    indexes.add(index)
    return clusters


def _is_same_leak(overlap: int, size: int, cluster_size: int, *, is_derived: bool) -> bool:
    """Return whether `size` values, of which `overlap` are in a cluster of `cluster_size`, belong to it."""
    if is_derived:
        return 2 * overlap >= min(size, cluster_size)
    return 2 * overlap > max(size, cluster_size) or overlap >= max(cluster_size, 2)
