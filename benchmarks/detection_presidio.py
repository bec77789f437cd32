"""Run Presidio's pattern recognizers, plus one for Chinese IDs, in Presidio's own virtual environment.

Reads {"texts": [...], "timed": {name: [...]}} from standard input and prints the findings and timings.
"""

import json
import sys
import time

import spacy
from presidio_analyzer import AnalyzerEngine, Pattern, PatternRecognizer, RecognizerRegistry
from presidio_analyzer import predefined_recognizers as stock
from presidio_analyzer.nlp_engine import SpacyNlpEngine

from benchmarks.detection_values import append_cn_check_digit

KINDS = {
    "CN_ID": "cn_id", "KR_RRN": "kr_rrn", "KR_FRN": "kr_rrn", "US_SSN": "us_ssn", "CREDIT_CARD": "card",
    "IBAN_CODE": "iban", "PHONE_NUMBER": "mobile", "US_PASSPORT": "passport", "KR_PASSPORT": "passport",
}  # fmt: skip
#: Keeps matches supported by a context word or a checksum, and drops plain digit sequences.
THRESHOLD = 0.4


class ChineseIdRecognizer(PatternRecognizer):
    """Recognizer of 18-digit Chinese ID numbers with a valid check digit."""

    def __init__(self) -> None:
        pattern = r"(?<!\d)[1-9]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX](?!\d)"
        super().__init__("CN_ID", patterns=[Pattern("18 digits", pattern, 0.5)])

    def validate_result(self, pattern_text: str) -> bool:
        return append_cn_check_digit(pattern_text[:17]) == pattern_text.upper()


def main() -> None:
    job = json.load(sys.stdin)
    phones = stock.PhoneRecognizer(supported_regions=("CN", "KR", "US", "GB"))
    patterns = [
        ChineseIdRecognizer(), stock.UsSsnRecognizer(), stock.CreditCardRecognizer(), stock.IbanRecognizer(),
        stock.UsPassportRecognizer(), stock.KrRrnRecognizer(supported_language="en"),
        stock.KrFrnRecognizer(supported_language="en"), stock.KrPassportRecognizer(supported_language="en"),
    ]  # fmt: skip
    # A blank pipeline needs no model, and still tokenizes the context words.
    language = spacy.blank("en")
    engine = SpacyNlpEngine()
    engine.nlp = {"en": lambda text: _add_lemmas(language(text))}
    analyzer = AnalyzerEngine(RecognizerRegistry([*patterns, phones]), nlp_engine=engine)
    engine.is_stopword = lambda word, _: language.vocab[word].is_stop
    engine.is_punct = lambda word, _: language.vocab[word].is_punct
    found = [
        [
            (KINDS[r.entity_type], text[r.start : r.end])
            for r in analyzer.analyze(text, "en", score_threshold=THRESHOLD)
        ]
        for text in job["texts"]
    ]
    seconds = {
        name: [_measure_recognizers(recognizers, texts) for recognizers in ([*patterns, phones], patterns)]
        for name, texts in job["timed"].items()
    }
    json.dump({"found": found, "seconds": seconds}, sys.stdout)


def _add_lemmas(tokens):
    for token in tokens:
        token.lemma_ = token.lower_
    return tokens


def _measure_recognizers(recognizers, texts: list[str]) -> float:
    """Return the CPU time of `recognizers` on `texts`. Tokenization is excluded, which favours Presidio."""
    start = time.process_time()
    for text in texts:
        for recognizer in recognizers:
            recognizer.analyze(text, recognizer.supported_entities, None)
    return time.process_time() - start


if __name__ == "__main__":
    main()
