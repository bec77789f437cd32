"""Generate a campus in Chinese, Korean and English, whose words and links follow Zipf's law."""

import time
from collections.abc import Iterator

import numpy as np

from campuscrawl.store import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import PAGES
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.normalize import compute_digest

VOCABULARY = 30_000
WORDS_PER_PAGE = 350
LINKS_PER_PAGE = 30
HOSTS = 100
#: For each language: the alphabet, the minimum and maximum word length, and the word separator.
LANGUAGES = (
    ("etaoinshrdlcumwfgypbvk", 2, 9, " "),
    ("".join(map(chr, range(0x4E00, 0x4E00 + 3000))), 1, 3, ""),
    ("".join(map(chr, range(0xAC00, 0xD7A3, 9))), 1, 4, " "),
)


class CampusGenerator:
    """A seeded generator of `size` page records."""

    def __init__(self, size: int, seed: int = 1, host_count: int = HOSTS) -> None:
        self.host_count = host_count
        self.size = size
        self._rng = np.random.default_rng(seed)
        self.vocabularies = [self._generate_vocabulary(*language[:3]) for language in LANGUAGES]

    def sample_zipf(self, limit: int, count: int) -> list[int]:
        """Return `count` integers below `limit`, where n has a probability roughly proportional to 1/n."""
        return (np.exp(self._rng.random(count) * np.log(limit + 1)).astype(int) - 1).tolist()

    def get_url(self, number: int) -> str:
        page_index, host_index = divmod(number, self.host_count)
        return f"http://dept{host_index}.example.edu/info/{1000 + page_index % 40}/{number}.htm"

    def generate_pages(self) -> Iterator[Record]:
        for number in range(self.size):
            url, now = self.get_url(number), format_timestamp()
            status = 404 if number % 97 == 96 else 200
            yield {
                "id": compute_digest(url),
                "url": url,
                "host": url.split("/")[2],
                "status": status,
                "content_type": "text/html; charset=utf-8",
                "format": "pdf" if number % 11 == 10 else "html",
                "title": self.generate_text(number, 6),
                "description": self.generate_text(number, 15),
                "text": self.generate_text(number, WORDS_PER_PAGE),
                "noindex": False,
                "links": self._generate_links(number),
                "redirect": None,
                "depth": len(str(number // self.host_count)),
                "referrer": self.get_url(number % self.host_count),
                "source": "link",
                "fingerprint": compute_digest(f"{number}"),
                "duplicate_of": None,
                "duplicate": None,
                "canonical": None,
                "unread": None,
                "unread_location": None,
                "flagged": False,
                "first_seen": now,
                "fetched_at": now,
                "changed_at": now,
                "first_crawl": 1,
                "crawl": 1,
                "change": "new",
                "history": [[now, status, "new"]],
            }

    def generate_text(self, number: int, length: int) -> str:
        words, separator = self.vocabularies[number % 3], LANGUAGES[number % 3][3]
        sampled_words = [words[rank] for rank in self.sample_zipf(VOCABULARY, length)]
        return (", " if separator else "，").join(
            separator.join(sampled_words[n : n + 7]) for n in range(0, length, 7)
        )

    def _generate_links(self, number: int) -> list[tuple[str, str, bool]]:
        """Return the links of page `number`. Like menus, most lead to the first pages of the same site."""
        targets = dict.fromkeys([(number + self.host_count) % self.size, *self.sample_zipf(self.size, 2)])
        pages_per_site = max(self.size // self.host_count, LINKS_PER_PAGE)
        while len(targets) < LINKS_PER_PAGE:
            targets |= dict.fromkeys(
                n * self.host_count + number % self.host_count
                for n in self.sample_zipf(pages_per_site, LINKS_PER_PAGE)
            )
        return [(self.get_url(target), f"link {target}", False) for target in list(targets)[:LINKS_PER_PAGE]]

    def _generate_vocabulary(self, letters: str, shortest: int, longest: int) -> list[str]:
        lengths = self._rng.integers(shortest, longest + 1, VOCABULARY)
        return ["".join(letters[n] for n in self.sample_zipf(len(letters), length)) for length in lengths]


def fill_store(
    store: StoreBackend, page_count: int = 100_000, batch_size: int = 200, host_count: int = HOSTS
) -> list[float]:
    """Write `page_count` pages with 30 links each to `store`, and return the CPU seconds of each batch."""
    seconds = []
    for batch in iter_batches(
        CampusGenerator(page_count, host_count=host_count).generate_pages(), batch_size
    ):
        writes = [WriteOperation("put", PAGES, page) for page in batch]
        start = time.process_time()
        save_records(store, writes)
        seconds.append(time.process_time() - start)
    return seconds
