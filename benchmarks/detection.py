"""Compare the detectors' recall, precision and speed with Presidio's. Requires LibreOffice."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics
from string import ascii_lowercase

from benchmarks import detection_tuning, detection_unseen
from benchmarks.detection_corpus import CorpusSample, build_corpus
from benchmarks.detection_values import KINDS, ValueGenerator
from campuscrawl.config import Config
from campuscrawl.reading import Reader
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.sensitive.files import load_default_words
from campuscrawl.urls import parse_url

SPLITS = {"tuning": detection_tuning, "unseen": detection_unseen}
PRESIDIO = Path("build/presidio")
DetectionSet = set[tuple[str, str]]

CJK_PROSE = (
    "根据学校有关规定，经本人申请、学院初评和评审委员会审定，现将2025年度评审结果予以公示，公示期为5个工作日。"
    "2025학년도 1학기 수강신청 일정을 아래와 같이 안내하오니 기간 내에 신청하여 주시기 바랍니다.\n"
)


def run_presidio(texts: list[str], timed: dict[str, list[str]]) -> dict:
    python = PRESIDIO / "bin/python"
    if not (PRESIDIO / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", PRESIDIO], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "presidio-analyzer~=2.2"], check=True)
        (PRESIDIO / "installed").touch()
    job = json.dumps({"texts": texts, "timed": timed}).encode()
    return json.loads(subprocess.check_output([python, "-m", "benchmarks.detection_presidio"], input=job))


def match_label(sample: CorpusSample, kind: str, matched_text: str) -> tuple[str, str]:
    """Map Presidio's `matched_text` to a leak of `sample`, ignoring punctuation and country codes."""
    value = re.sub(r"\W", "", unicodedata.normalize("NFKC", matched_text)).upper()
    return next((leak for leak in sample.leaks if leak[0] == kind and leak[1][-9:] in value), (kind, value))


def count_outcomes(expected: list[DetectionSet], found: list[DetectionSet]) -> Counter:
    counts: Counter = Counter()
    for leaks, reported in zip(expected, found, strict=True):
        for outcome, pairs in (
            ("right", leaks & reported),
            ("missed", leaks - reported),
            ("false", reported - leaks),
        ):
            for kind, _ in pairs:
                counts.update(
                    [(kind, outcome), ("all", outcome), *[("all but secret", outcome)] * (kind != "secret")]
                )
    return counts


def format_scores(counts: Counter, kind: str) -> str:
    true_positives, false_negatives, false_positives = (
        counts[kind, outcome] for outcome in ("right", "missed", "false")
    )
    precision = (
        f"{true_positives / (true_positives + false_positives):.3f}"
        if true_positives + false_positives
        else "-"
    )
    return f"{true_positives / max(true_positives + false_negatives, 1):.3f} | {precision}"


def scan_documents(
    scanner: SensitiveDataScanner, samples: list[CorpusSample], documents: list[Document]
) -> list[DetectionSet]:
    """Return the (kind, value) pairs found in each document, with the hash for a value that is not a leak."""
    results = []
    for sample, document in zip(samples, documents, strict=True):
        values = {scanner.hash_value(value): value for _, value in sample.leaks}
        # The corpus labels a card number `card` under an account's label too, since Presidio has one kind.
        results.append(
            {
                (detection.kind.replace("bank_account", "card"), values.get(digest, digest))
                for detection in scanner.scan_document(document).detections
                for digest in detection.hashes
                if detection.kind != "roster"
            }
        )
    return results


def measure_accuracy(
    name: str, scanner: SensitiveDataScanner, directory: Path, options: argparse.Namespace
) -> None:
    samples = build_corpus(SPLITS[name], directory / name, options.files, options.seed)
    with Reader(Config(directory)) as reader:
        documents = [
            reader.read(s.path.read_bytes(), parse_url(f"http://localhost/{s.path.name}")) for s in samples
        ]
    expected = [set(sample.leaks) for sample in samples]
    found = scan_documents(scanner, samples, documents)
    texts = [
        "\n".join([d.title, d.description, *(p.text for p in d.parts), *(link.url.href for link in d.links)])
        for d in documents
    ]
    presidio_hits = zip(samples, run_presidio(texts, {})["found"], strict=True)
    own_result = count_outcomes(expected, found)
    presidio = count_outcomes(
        expected, [{match_label(sample, *hit) for hit in hits} for sample, hits in presidio_hits]
    )
    print(
        f"\n{name}: {len(samples)} files, {sum(map(len, expected))} leaks, "
        f"{sum(sample.decoys for sample in samples)} decoys"
    )
    print("| Kind | Leaks | Recall | Precision | Presidio's recall | Presidio's precision |")
    for kind in [*dict.fromkeys(KINDS.values()), "all but secret", "all"]:
        leaks = own_result[kind, "right"] + own_result[kind, "missed"]
        print(f"| {kind} | {leaks} | {format_scores(own_result, kind)} | {format_scores(presidio, kind)} |")
    if options.errors:
        for sample, reported in zip(samples, found, strict=True):
            for leak in set(sample.leaks) ^ reported:
                print(sample.path.name, *leak, repr(sample.leaks.get(leak, "is false")))


def measure_scan(scanner: SensitiveDataScanner, texts: list[str]) -> float:
    scanner.scan_document(Document("text", parts=[Part(texts[0])]))
    start = time.process_time()
    for text in texts:
        scanner.scan_document(Document("text", parts=[Part(text)]))
    return time.process_time() - start


def measure_speed(scanner: SensitiveDataScanner, directory: Path, pages: int) -> None:
    values = ValueGenerator(1)
    english = "\n".join(topics.values())
    row = "{small}\t{zh}\t{student}\t{cn_id}\t{cn_mobile}\n"
    rosters = (CorpusSample(directory).fill_template(row * 200, values) for _ in range(pages // 5 + 1))
    timed = {
        "English prose": [
            english[(start := page * 10_000 % 400_000) : start + 10_000] for page in range(pages)
        ],
        "CJK prose": [CJK_PROSE * 50] * pages,
        "rosters": ["序号\t姓名\t学号\t身份证号\t手机\n" + rows for rows in rosters],
    }
    han = "".join(map(chr, range(0x4E00, 0x6000)))
    words = [
        values.generate_token(values.randint(4, 12), values.choice([han, ascii_lowercase]))
        for _ in range(50_000)
    ]
    word_list_scanner = SensitiveDataScanner(Config(directory), words)
    print("\n| Text | ns a character | With 50,000 words | Times Presidio's speed | Without its phones |")
    for name, (with_phones, without_phones) in run_presidio([], timed)["seconds"].items():
        own_result, with_words = (measure_scan(each, timed[name]) for each in (scanner, word_list_scanner))
        scale = 1e9 / sum(map(len, timed[name]))
        print(
            f"| {name} | {own_result * scale:.1f} | {with_words * scale:.1f} "
            f"| {with_phones / own_result:.1f} | {without_phones / own_result:.1f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=360, help="files in each split")
    parser.add_argument("--pages", type=int, default=200, help="pages of each timed text")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=[*SPLITS, "speed"])
    parser.add_argument("--errors", action="store_true", help="list each false negative and false positive")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scanner = SensitiveDataScanner(Config(Path(name)), load_default_words())
        for split in SPLITS:
            if options.only in (None, split):
                measure_accuracy(split, scanner, Path(name), options)
        if options.only in (None, "speed"):
            measure_speed(scanner, Path(name), options.pages)


if __name__ == "__main__":
    main()
