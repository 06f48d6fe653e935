"""The measures, as plain functions on words and numbers. All are fractions, not percentages."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from asr.language.unicode import HAN
from summarize.arrays import find
from summarize.retrieval.matching import stem, stems

ROUGES = ("1", "2", "3", "L")


class Overlap(NamedTuple):
    precision: float
    recall: float
    f: float

    @classmethod
    def of(cls, shared: float, found: float, wanted: float) -> "Overlap":
        return cls(shared / (found or 1), shared / (wanted or 1), 2 * shared / (found + wanted or 1))


class Errors(NamedTuple):
    wrong: int
    total: int  # in the reference

    @property
    def rate(self) -> float | None:
        return self.wrong / self.total if self.total else None


def numbered(*sequences: Iterable[Hashable]) -> list[list[int]]:
    numbers: dict[Hashable, int] = {}
    return [[numbers.setdefault(item, len(numbers)) for item in sequence] for sequence in sequences]


def edits(reference: Sequence[str], heard: Sequence[str]) -> list[tuple[str, int, int]]:
    """The fewest ("replace", "delete" or "insert", place in the reference, place in what was heard)."""
    changes = Levenshtein.editops(*numbered(reference, heard), score_hint=len(reference) // 8)
    return [(change.tag, change.src_pos, change.dest_pos) for change in changes]


def alignment(reference: Sequence[str], heard: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each word heard, its place in the reference, and whether it is right."""
    place, right = np.zeros(len(heard), int), np.zeros(len(heard), bool)
    for run in Levenshtein.opcodes(*numbered(reference, heard), score_hint=len(reference) // 8):
        own = slice(run.dest_start, run.dest_end)
        place[own] = run.src_start + np.arange(len(place[own])) * (run.tag != "insert")
        right[own] = run.tag == "equal"
    return place.clip(max=max(0, len(reference) - 1)), right


def error_rates(reference: Sequence[str], heard: Sequence[str], terms: Iterable[str] = ()) -> dict[str, Errors]:
    """Errors over mixed units (words and Han characters), over each language's share of them, and over characters.

    "key_terms" counts the reference's uses of `terms` that have any error in them.
    """
    changes = edits(reference, heard)
    chinese = sum(bool(HAN.match(heard[b] if kind == "insert" else reference[a])) for kind, a, b in changes)
    han = sum(bool(HAN.match(word)) for word in reference)
    letters = "".join(reference)
    missed = {a for kind, a, _ in changes if kind != "insert"}
    said = tuple(map(stem, reference))
    wanted = {stems(term) for term in terms}
    uses = [
        range(i, i + n)
        for n in {len(t) for t in wanted if t}
        for i in range(len(said) - n + 1)
        if said[i : i + n] in wanted
    ]
    return {
        "mixed": Errors(len(changes), len(reference)),
        "mandarin": Errors(chinese, han),
        "english": Errors(len(changes) - chinese, len(reference) - han),
        "character": Errors(Levenshtein.distance(letters, "".join(heard), score_hint=len(letters) // 16), len(letters)),
        "key_terms": Errors(sum(not missed.isdisjoint(use) for use in uses), len(uses)),
    }


class Rouge:
    """ROUGE against a document's references. Counts are pooled over them, as in equation 16 of Chen et al."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._numbers: dict[str, int] = {}  # 0 is for the words that no reference has
        self._references = [[self._numbers.setdefault(w, len(self._numbers) + 1) for w in own] for own in references]
        self._counts = {n: [self._ngrams(own, n) for own in self._references] for n in (1, 2, 3)}

    @staticmethod
    def _ngrams(words: list[int], n: int) -> tuple[np.ndarray, np.ndarray]:
        numbers, count = np.array(words, np.int64), max(0, len(words) - n + 1)
        keys = np.sum([numbers[i : i + count] << 21 * i for i in range(n)], 0)
        return np.unique(keys, return_counts=True)

    def of(self, summary: Sequence[str], kinds: Iterable[str] = ROUGES) -> dict[str, Overlap]:
        words = [self._numbers.get(word, 0) for word in summary]
        return {kind: self._longest(words) if kind == "L" else self._shared(words, int(kind)) for kind in kinds}

    def _longest(self, words: list[int]) -> Overlap:
        shared = sum(LCSseq.similarity(reference, words) for reference in self._references)
        return Overlap.of(shared, len(self._references) * len(words), sum(map(len, self._references)))

    def _shared(self, words: list[int], n: int) -> Overlap:
        found, counts = self._ngrams(words, n)
        shared = wanted = 0
        for keys, own in self._counts[n]:
            if len(keys):
                at, seen = find(keys, found)
                shared += int(np.minimum(own[at] * seen, counts).sum())
                wanted += int(own.sum())
        return Overlap.of(shared, len(self._references) * int(counts.sum()), wanted)


def hit(owners: np.ndarray, picks: Sequence[Sequence[int]], judged: Sequence[int] | None = None) -> tuple[int, int]:
    """How many of a summary's words lie in sentences that people picked, and in ones that they judged, once a person.

    `owners` gives the sentence of each of its words.
    """
    owners = owners if judged is None else owners[np.isin(owners, judged)]
    return sum(int(np.isin(owners, own).sum()) for own in picks), len(owners) * len(picks)


def term_overlap(wanted: Iterable[str], found: Iterable[str]) -> Overlap:
    a, b = ({stems(term) for term in terms} for terms in (wanted, found))
    return Overlap.of(len(a & b), len(b), len(a))


def pk(wanted: Sequence[int], found: Sequence[int], sentences: int) -> float:
    """Beeferman et al. 1999: how often two sentences half a segment apart are wrongly put together or apart."""
    k = max(1, round(sentences / (sum(0 < b < sentences for b in wanted) + 1) / 2))
    a, b = (np.searchsorted(sorted(starts), np.arange(sentences), "right") for starts in (wanted, found))
    return float(np.mean((a[k:] != a[:-k]) != (b[k:] != b[:-k]))) if sentences > k else 0.0


def word_accuracy(reference: Sequence[str], found: Sequence[str]) -> float:
    """Equation 12 of Hsieh et al.: (W - I - D - S) / W."""
    return 1 - Levenshtein.distance(*numbered(reference, found)) / max(1, len(reference))


def retrieval_precision(rankings: Sequence[Sequence[bool]], returned: int = 10) -> tuple[float, float]:
    """Equation 11 of Hsieh et al.: mAP and rAP. Each ranking says which of a query's results are relevant."""
    ranks = [np.flatnonzero(ranking[:returned]) + 1 for ranking in rankings]
    precisions = [float(np.mean(np.arange(1, len(own) + 1) / own)) if len(own) else 0.0 for own in ranks]
    return float(np.mean(precisions)), float(np.mean([len(own) / returned for own in ranks]))


def auc(confidence: np.ndarray, right: np.ndarray) -> float | None:
    """The chance that a right word has more confidence than a wrong one."""
    good, bad = confidence[right], np.sort(confidence[~right])
    return (
        float((bad.searchsorted(good) + bad.searchsorted(good, "right")).mean() / 2 / len(bad))
        if len(good) and len(bad)
        else None
    )


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> float:
    """Expected calibration error: the gap between confidence and accuracy in bins of equal width, weighted by size."""
    return float(
        np.abs(np.bincount((confidence * bins).astype(int).clip(max=bins - 1), confidence - right)).sum() / len(right)
    )
