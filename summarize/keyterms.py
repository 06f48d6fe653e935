"""Scoring candidates for key terms on lexical, PLSA and prosodic features and confidence (Chen et al., section 2.2)."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from summarize.index import plain_units, stem
from summarize.network import Features, predict, stack
from summarize.phrases import Candidates, Terms
from summarize.tables import Tables, pack_strings, unpack_strings
from summarize.text import TAG, Text, ranges, tag_set
from summarize.topics import TopicModel

NAMING = frozenset(
    "called call calls named termed known define defined defines 叫做 叫作 叫 称为 称之为 所谓 定义".split()
)
# Log odds for each unit of a feature. These are reasoned priors, not fitted: no audio with term labels was at hand.
# Speakers stress a term by saying it higher, over a wider range, louder and slower; a doubted word is often wrong.
PRIORS = {
    **{"pitch_max": 0.15, "pitch_min": 0.0, "pitch_mean": 0.05, "pitch_range": 0.1},
    **{"energy_max": 0.15, "energy_min": 0.0, "energy_mean": 0.1, "energy_range": 0.0},
    **{"duration_max": 0.05, "duration_min": 0.05, "duration_mean": 0.15, "duration_range": 0.0},
    **{"doubt": -2.0, "named": 0.8},
    "recurs": 1.0,  # in a long lecture, a term said once or twice is often a mishearing
}


@dataclass(frozen=True)
class TermTable:
    """One row for each gram in each lecture."""

    lecture: np.ndarray
    gram: np.ndarray
    row: np.ndarray  # of each of the candidates' occurrences
    named: np.ndarray  # for each occurrence, whether it follows words such as "is called"
    features: Features


def _named(text: Text, candidates: Candidates) -> np.ndarray:
    """After a naming word, with at most two function words between, and not as part of a longer name."""
    cue, between = text.among(NAMING), tag_set("DET", "PRON", "ADP", "SCONJ", "PUNCT", "PART", "INTJ")[text.tags]
    follows = np.roll(cue, 1)
    for _ in range(2):
        follows |= np.roll(follows & between, 1) & (text.sentence == np.roll(text.sentence, 1))
    return follows[candidates.first] & candidates.whole[:, 1]


def _prosodic(text: Text, tokens: np.ndarray, token_row: np.ndarray, rows: int) -> Features:
    """Each feature relative to the course's other candidates, and shrunk where a term was said only once or twice."""
    said = text.heard[tokens, 3:]
    if np.isnan(said).all():
        return {name: np.zeros(rows) for name in PRIORS if "_" in name}

    def mean(values: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        centred = values[known] - (values[known].mean() if known.any() else 0)
        return np.bincount(token_row[known], centred, rows) / (np.bincount(token_row[known], minlength=rows) + 1)

    features: Features = {}
    for name, (low, middle, high) in (("pitch", said.T[:3]), ("energy", said.T[3:6])):
        features |= {
            f"{name}_{k}": mean(x) for k, x in (("min", low), ("mean", middle), ("max", high), ("range", high - low))
        }
    centred = said[:, 6] - np.nanmean(said[:, 6])
    low, high = np.full((2, rows), np.nan)
    np.fmin.at(low, token_row, centred)
    np.fmax.at(high, token_row, centred)
    low, high = np.nan_to_num(low), np.nan_to_num(high)
    return features | {
        "duration_min": low,
        "duration_mean": mean(said[:, 6]),
        "duration_max": high,
        "duration_range": high - low,
    }


def describe(text: Text, candidates: Candidates, terms: Terms, topics: TopicModel, chapter_of: np.ndarray) -> TermTable:
    grams, first = max(1, len(candidates.length)), candidates.first
    keys, example, row, count = np.unique(
        text.lecture[text.sentence[first]] * grams + candidates.gram, True, True, True
    )
    lecture, gram = np.divmod(keys, grams)
    length, last = candidates.length[gram], first + candidates.length[candidates.gram] - 1
    tokens = ranges(first, candidates.length[candidates.gram])
    token_row = np.repeat(row, candidates.length[candidates.gram])

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values, len(keys))

    def token_mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(token_row, values[tokens], len(keys)) / (count * length)

    token_lecture, zipf, lemma = text.lecture[text.sentence], text.zipf[text.form], text.lemma_of[text.form]
    size = np.bincount(text.lecture, text.sizes)[lecture] + 1
    _, same, uses = np.unique(token_lecture * len(text.lemmas) + lemma, return_inverse=True, return_counts=True)
    word_uses, lectures = uses[same], len(text.lecture_offsets) - 1
    keyness = np.log10(word_uses / np.bincount(token_lecture)[token_lecture]) + 9 - zipf
    chapters = np.bincount(
        np.unique(row * (chapter_of[-1] + 1) + chapter_of[text.sentence[first]]) // (chapter_of[-1] + 1)
    )
    opening = text.offsets[text.lecture_offsets[lecture]]
    named, whole = _named(text, candidates), candidates.whole[:, 0] & candidates.whole[:, 1]
    focus, weight = np.zeros((2, len(zipf)))
    covered, term = ranges(terms.token, terms.length), np.repeat(terms.term, terms.length)
    focus[covered] = (topics.entropy / np.log(topics.significance.shape[1])).cpu().numpy()[term]
    weight[covered] = topics.significance.amax(1).log1p().cpu().numpy()[term]
    capital = np.array([form[0].isupper() for form in text.forms], bool)[text.form] & (text.begin > 0)
    before, after = text.tags[first - 1], np.roll(text.tags, -1)[last]
    features = {
        "tf": np.log(count),
        "rate": np.log(count / size),
        "lecture_size": np.log(size),
        "idf": np.log((lectures + 1) / np.bincount(gram)[gram]).clip(max=np.log(lectures + 1)) - np.log(lectures + 1),
        "course_size": np.full(len(keys), np.log(lectures)),
        "chapters": np.log(chapters),
        "first_use": np.log1p(first[example] - opening),
        "first_share": (first[example] - opening) / size,
        **{f"length{n}": length == n for n in (1, 2, 3)},
        "letters": np.log(token_mean(text.end - text.begin) * length),
        "chinese": token_mean(text.is_han),
        "whole": np.log1p(total(whole)),
        "whole_left": total(candidates.whole[:, 0]) / count,
        "whole_right": total(candidates.whole[:, 1]) / count,
        "entropy_left": candidates.entropy[gram, 0],
        "entropy_right": candidates.entropy[gram, 1],
        "cohesion": np.log(candidates.cohesion[gram]),
        "zipf_first": total(zipf[first]) / count,
        "zipf_last": total(zipf[last]) / count,
        "zipf_mean": token_mean(zipf),
        "keyness": token_mean(keyness),
        "word_tf": token_mean(np.log(word_uses)),
        "first_tf": np.log(word_uses[first[example]]),
        "last_tf": np.log(word_uses[last[example]]),
        **{f"first_{t}": total(text.tags[first] == TAG[t]) / count for t in ("ADJ", "VERB", "PROPN", "NOUN")},
        **{f"last_{t}": total(text.tags[last] == TAG[t]) / count for t in ("VERB", "PROPN", "NOUN")},
        **{f"before_{t}": total(before == TAG[t]) / count for t in ("DET", "ADP", "VERB", "PUNCT", "PART")},
        **{f"after_{t}": total(after == TAG[t]) / count for t in ("ADP", "VERB", "PUNCT", "PART")},
        "keyness_mass": np.log1p(count * token_mean(keyness).clip(0)),
        "bursts": np.log((count + 1) / (np.bincount(np.unique(row * len(zipf) + first // 150) // len(zipf)) + 1)),
        "builds_phrases": np.log1p(total(~candidates.whole[:, 1])),
        "heads_phrases": np.log1p(total(~candidates.whole[:, 0])),
        "nouniness": token_mean((np.bincount(lemma, text.tags == TAG["NOUN"]) / np.bincount(lemma))[lemma]),
        "plural": total(np.array([word.endswith("s") for word in text.folded], bool)[text.form[last]]) / count,
        "latin": token_mean(text.chinese[text.sentence] & ~text.is_han),
        "digits": token_mean(np.array([any(c.isdigit() for c in word) for word in text.folded], bool)[text.form]),
        "capital": token_mean(capital),
        "lte": token_mean(focus),
        "lts": token_mean(weight),
        "named": np.log1p(total(named)),
        "recurs": (0.5 * np.log(count / 5) - 3 / count + 0.6) * np.log10(size / 300).clip(0, 1),
        "doubt": 1 - token_mean(text.confidence),
    }
    return TermTable(lecture, gram, row, named, features | _prosodic(text, tokens, token_row, len(keys)))


def log_odds(table: TermTable, model: Tables, ranker: Tables | None = None) -> np.ndarray:
    """That each row is a key term: the shipped model, the priors, and a user's ranker on top."""
    scores = predict(model, table.features)[:, 0] + stack(table.features, PRIORS) @ np.array(list(PRIORS.values()))
    if ranker is None:
        return scores
    return (
        stack(table.features | {"default": scores}, unpack_strings(ranker["features"])) @ ranker["weights"]
        + ranker["offset"]
    )


def term_code(term: str) -> int:
    """One number for a term's inflections, cases and scripts."""
    return zlib.crc32(" ".join(map(stem, plain_units(term))).encode())


def listed(text: Text, candidates: Candidates, table: TermTable, lists: Sequence[Collection[int]]) -> np.ndarray:
    """For each row, whether its lecture's list has its `term_code`."""
    first = candidates.first[np.unique(table.row, return_index=True)[1]]
    names = (text.surface(*span) for span in zip(first, first + candidates.length[table.gram] - 1))
    return np.array([term_code(name) in lists[at] for name, at in zip(names, table.lecture)], bool)


def fit_ranker(table: TermTable, scores: np.ndarray, wanted: np.ndarray) -> Tables:
    """Logistic regression on every feature and the default score, which alone is spared the penalty on weights."""
    from sklearn.linear_model import LogisticRegression

    features = table.features | {"default": scores}
    x = stack(features, features).astype(float)
    mean, scale = x.mean(0), x.std(0) + 1e-3
    scale[-1] /= 10
    fitted = LogisticRegression(C=0.05, max_iter=1000).fit((x - mean) / scale, wanted)
    weights = fitted.coef_[0] / scale
    return {"features": pack_strings(features), "weights": weights, "offset": fitted.intercept_ - mean @ weights}
