"""Print the recall and precision of the installed `campus` on a generated corpus."""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.held_out.sites import crawl_sites
from benchmarks.scanning import scan_files

NUMBER_KINDS = ("cn_id", "kr_rrn", "us_ssn", "card", "passport", "mobile", "iban")
NAMED_KINDS = (
    *NUMBER_KINDS,
    "roster",
    "bank_account",
    "driver_license",
    "secret",
    "exposed_file",
    "injected_resource",
)


def collect_counts(cases: list[dict], directory: Path) -> dict[str, Counter]:
    """Return the number of values of each kind that was found in each case, by the case's `path`."""
    site_cases = [case for case in cases if "before" in case]
    findings = scan_files([Path(case["path"]) for case in cases if "before" not in case], directory)
    findings += crawl_sites(site_cases) if site_cases else []
    # A case is identified by its directory, since an archive member's `url` may extend the file's path.
    counts = {Path(case["path"]).parts[1]: Counter() for case in cases}
    for finding in findings:
        counts[Path(finding["url"]).parts[1]][finding["kind"]] += finding["count"]
    return {case["path"]: count for case, count in zip(cases, counts.values(), strict=True)}


def classify_outcomes(case: dict, found_kinds: set[str]) -> list[tuple[str, str]]:
    """Return (kind, outcome) pairs. On a site, a kind outside `NAMED_KINDS` counts as `other_tampering`."""
    if "before" in case:
        found_kinds = {kind if kind in NAMED_KINDS else "other_tampering" for kind in found_kinds}
    if "other_tampering" in case["expected"] and found_kinds & set(case["allowed"]):
        found_kinds = found_kinds | {"other_tampering"}
    return [
        *((kind, "hit" if kind in found_kinds else "miss") for kind in case["expected"]),
        *((kind, "false_alarm") for kind in sorted(found_kinds - {*case["expected"], *case["allowed"]})),
        *((kind, "negative") for kind in case["negative"]),
    ]


def format_ratio(numerator: int, denominator: int) -> str:
    return f"{numerator / denominator:.3f} ({numerator}/{denominator})" if denominator else "-"


def print_scores(cases: list[dict], counts: dict[str, Counter], show_details: bool) -> None:
    totals: dict[str, Counter] = defaultdict(Counter)
    details = []
    for case in cases:
        found = counts[case["path"]]
        if "value_count" in case:
            hit_count = min(found[case["expected"][0]], case["value_count"])
            miss_count = case["value_count"] - hit_count
            for name in ("OCR values", f"OCR values: {case['style']}"):
                totals[name].update(hit=hit_count, miss=miss_count)
            if miss_count:
                details.append(f"miss\t{miss_count} OCR values\t{case['path']}")
            continue
        for kind, outcome in classify_outcomes(case, set(found)):
            names = [kind, "all kinds"] + ["all numbers"] * (kind in NUMBER_KINDS)
            if kind == "roster" and case["category"]:
                names += [f"roster: {case['category']}", f"roster: {Path(case['path']).suffix}"]
            for name in names:
                totals[name][outcome] += 1
            if outcome in ("miss", "false_alarm"):
                details.append(f"{outcome}\t{kind}\t{case['path']}")
    print(f"{'Kind':28}{'Recall':20}{'Precision':20}Negatives")
    for name, total in sorted(totals.items()):
        recall = format_ratio(total["hit"], total["hit"] + total["miss"])
        precision = format_ratio(total["hit"], total["hit"] + total["false_alarm"])
        if ":" in name or name.startswith("OCR"):
            print(f"{name:28}{recall}")
        else:
            print(f"{name:28}{recall:20}{precision:20}{total['negative']}")
    if show_details:
        print(*sorted(details), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--details", action="store_true", help="list the misses and false alarms")
    arguments = parser.parse_args()
    cases = json.loads((arguments.directory / "labels.json").read_text(encoding="utf-8"))
    print_scores(cases, collect_counts(cases, arguments.directory), arguments.details)


if __name__ == "__main__":
    main()
