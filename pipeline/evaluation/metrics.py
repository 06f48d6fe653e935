"""The measures, as plain functions on words and numbers. All are fractions, not percentages."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from asr.text import HAN
from summarize.index import plain_units, stem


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
        place[own], right[own] = run.src_start + np.arange(len(place[own])) * (run.tag != "insert"), run.tag == "equal"
    return place.clip(max=max(0, len(reference) - 1)), right


def error_rates(reference: Sequence[str], heard: Sequence[str], terms: Iterable[str] = ()) -> dict[str, Errors]:
    """Errors over mixed units (words and Han characters), over each language's share of them, and over characters.

    "key_terms" counts the reference's uses of `terms` that have any error in them.
    """
    changes = edits(reference, heard)
    chinese = sum(bool(HAN.match(heard[b] if kind == "insert" else reference[a])) for kind, a, b in changes)
    han = sum(bool(HAN.match(word)) for word in reference)
    letters = "".join(reference)
    missed, stems = {a for kind, a, _ in changes if kind != "insert"}, list(map(stem, reference))
    wanted = {tuple(map(stem, plain_units(term))) for term in terms}
    uses = [
        range(i, i + n)
        for n in {len(t) for t in wanted if t}
        for i in range(len(stems) - n + 1)
        if tuple(stems[i : i + n]) in wanted
    ]
    return {
        "mixed": Errors(len(changes), len(reference)),
        "mandarin": Errors(chinese, han),
        "english": Errors(len(changes) - chinese, len(reference) - han),
        "character": Errors(Levenshtein.distance(letters, "".join(heard), score_hint=len(letters) // 16), len(letters)),
        "key_terms": Errors(sum(not missed.isdisjoint(use) for use in uses), len(uses)),
    }


def ngrams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[i:] for i in range(n))))


def rouge(references: Sequence[Sequence[str]], summary: Sequence[str], kind: str) -> Overlap:
    """ROUGE-"1", "2", "3" or "L". Counts are pooled over the references, as in equation 16 of Chen et al."""
    if kind == "L":
        shared = sum(LCSseq.similarity(*numbered(reference, summary)) for reference in references)
        return Overlap.of(shared, len(references) * len(summary), sum(map(len, references)))
    found, wanted = ngrams(summary, int(kind)), [ngrams(reference, int(kind)) for reference in references]
    return Overlap.of(
        sum((found & w).total() for w in wanted), len(wanted) * found.total(), sum(w.total() for w in wanted)
    )


def hit(chosen: Iterable[int], picked: Sequence[Collection[int]], sizes: Sequence[int]) -> tuple[int, int]:
    """The chosen sentences' words that lie in sentences which people picked, and all their words, once a person."""
    judged = [(sizes[i], i in own) for i in chosen for own in picked]
    return sum(size for size, good in judged if good), sum(size for size, _ in judged)


def term_overlap(wanted: Iterable[str], found: Iterable[str]) -> Overlap:
    a, b = ({tuple(map(stem, plain_units(term))) for term in terms} for terms in (wanted, found))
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
