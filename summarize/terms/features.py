"""Each candidate key term's lexical, PLSA and prosodic features, and its confidence (Chen et al., section 2.2)."""

from dataclasses import dataclass

import numpy as np

from summarize.arrays import ranges
from summarize.language import WORDS
from summarize.models.features import Features
from summarize.terms.phrases import Candidates
from summarize.tokens import RECOGNIZED_COLUMNS, TAG_INDEX, TokenTable, tag_set
from summarize.topics.model import Terms, TopicModel

_PROSODIC = [f"{x}_{y}" for x in ("pitch", "energy", "duration") for y in ("max", "min", "mean", "range")]


@dataclass(frozen=True)
class TermTable:
    """One row for each gram in each lecture."""

    lecture: np.ndarray
    gram: np.ndarray
    count: np.ndarray  # how often the lecture says it
    row: np.ndarray  # of each of the candidates' occurrences
    named: np.ndarray  # for each occurrence, whether it follows words such as "is called"
    features: Features


def _named(tokens: TokenTable, candidates: Candidates) -> np.ndarray:
    """After a naming word, with at most two function words between, and not as part of a longer name."""
    cue = tokens.among(WORDS.naming)
    between = tag_set("DET", "PRON", "ADP", "SCONJ", "PUNCT", "PART", "INTJ")[tokens.tags]
    follows = np.roll(cue, 1)
    for _ in range(2):
        follows |= np.roll(follows & between, 1) & (tokens.sentence == np.roll(tokens.sentence, 1))
    return follows[candidates.first] & candidates.whole[:, 1]


def _prosodic(tokens: TokenTable, token_ids: np.ndarray, token_row: np.ndarray, rows: int) -> Features:
    """Each feature relative to the course's other candidates, and shrunk where a term was said only once or twice."""
    said = tokens.recognized[token_ids, RECOGNIZED_COLUMNS["prosody"]]
    if np.isnan(said).all():
        return {name: np.zeros(rows) for name in _PROSODIC}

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


def term_table(
    tokens: TokenTable, candidates: Candidates, terms: Terms, topics: TopicModel, chapter_of: np.ndarray
) -> TermTable:
    grams, first = max(1, len(candidates.length)), candidates.first
    keys = tokens.lecture[tokens.sentence[first]] * grams + candidates.gram
    keys, example, row, count = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    lecture, gram = np.divmod(keys, grams)
    length = candidates.length[gram]
    last = first + candidates.length[candidates.gram] - 1
    token_ids = ranges(first, candidates.length[candidates.gram])
    token_row = np.repeat(row, candidates.length[candidates.gram])

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values, len(keys))

    def distinct(values: np.ndarray) -> np.ndarray:
        width = values.max(initial=0) + 1
        return np.bincount(np.unique(row * width + values) // width)

    def token_mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(token_row, values[token_ids], len(keys)) / (count * length)

    token_lecture, zipf, lemma = tokens.lecture[tokens.sentence], tokens.zipf, tokens.lemma
    size = np.bincount(tokens.lecture, tokens.sizes)[lecture] + 1
    _, same, uses = np.unique(token_lecture * len(tokens.lemmas) + lemma, return_inverse=True, return_counts=True)
    word_uses, lectures = uses[same], len(tokens.lecture_offsets) - 1
    keyness = np.log10(word_uses / np.bincount(token_lecture)[token_lecture]) + 9 - zipf
    opening = tokens.offsets[tokens.lecture_offsets[lecture]]
    named = _named(tokens, candidates)
    whole = candidates.whole[:, 0] & candidates.whole[:, 1]
    focus, weight = np.zeros((2, len(zipf)))
    covered = ranges(terms.token, terms.length)
    term = np.repeat(terms.term, terms.length)
    focus[covered] = (topics.entropy / np.log(topics.significance.shape[1])).cpu().numpy()[term]
    weight[covered] = topics.significance.amax(1).log1p().cpu().numpy()[term]
    capital = tokens.where(lambda form: form[0].isupper(), as_written=True) & (tokens.begin > 0)
    before, after = tokens.tags[first - 1], np.roll(tokens.tags, -1)[last]
    is_chinese = tokens.by_word(lambda language, _: language.writing.code == "zh")
    is_plural = tokens.by_word(lambda language, word: word.endswith(language.plural_endings))
    features = {
        "tf": np.log(count),
        "rate": np.log(count / size),
        "lecture_size": np.log(size),
        "idf": np.log((lectures + 1) / np.bincount(gram)[gram]).clip(max=np.log(lectures + 1)) - np.log(lectures + 1),
        "course_size": np.full(len(keys), np.log(lectures)),
        "chapters": np.log(distinct(chapter_of[tokens.sentence[first]])),
        "first_use": np.log1p(first[example] - opening),
        "first_share": (first[example] - opening) / size,
        **{f"length{n}": length == n for n in (1, 2, 3)},
        "letters": np.log(token_mean(tokens.end - tokens.begin) * length),
        "chinese": token_mean(is_chinese),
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
        **{f"first_{t}": total(tokens.tags[first] == TAG_INDEX[t]) / count for t in ("ADJ", "VERB", "PROPN", "NOUN")},
        **{f"last_{t}": total(tokens.tags[last] == TAG_INDEX[t]) / count for t in ("VERB", "PROPN", "NOUN")},
        **{f"before_{t}": total(before == TAG_INDEX[t]) / count for t in ("DET", "ADP", "VERB", "PUNCT", "PART")},
        **{f"after_{t}": total(after == TAG_INDEX[t]) / count for t in ("ADP", "VERB", "PUNCT", "PART")},
        "keyness_mass": np.log1p(count * token_mean(keyness).clip(0)),
        "bursts": np.log((count + 1) / (distinct(first // 150) + 1)),
        "builds_phrases": np.log1p(total(~candidates.whole[:, 1])),
        "heads_phrases": np.log1p(total(~candidates.whole[:, 0])),
        "nouniness": token_mean((np.bincount(lemma, tokens.tags == TAG_INDEX["NOUN"]) / np.bincount(lemma))[lemma]),
        "plural": total(is_plural[last]) / count,
        "latin": token_mean(tokens.embeds_latin[tokens.sentence] & ~is_chinese),
        "digits": token_mean(tokens.where(lambda word: any(c.isdigit() for c in word))),
        "capital": token_mean(capital),
        "lte": token_mean(focus),
        "lts": token_mean(weight),
        "named": np.log1p(total(named)),
        "recurs": (0.5 * np.log(count / 5) - 3 / count + 0.6) * np.log10(size / 300).clip(0, 1),
        "doubt": 1 - token_mean(tokens.confidence),
    }
    return TermTable(lecture, gram, count, row, named, features | _prosodic(tokens, token_ids, token_row, len(keys)))
