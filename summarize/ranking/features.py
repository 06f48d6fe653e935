"""What the default method knows of each sentence."""

import numpy as np

from summarize.analysis import Analysis
from summarize.models.features import CueWords, Features, bucket, hashes
from summarize.ranking.importance import chapter_graph, importance, importance_parts, walk_scores
from summarize.tokens import TAG_INDEX, TokenTable

CUE_ZIPF = 4.0  # only words this common are cues, so that the weights don't learn the training set's subjects
_SURROUNDINGS = {"prior": (-1, -1), "next": (1, 1), "past": (-6, -2), "future": (2, 6), "region": (-25, 25)}


def _around(values: np.ndarray, low: int, high: int) -> np.ndarray:
    """The sum over the sentences from `low` to `high` places away."""
    sums = np.concatenate([[0], np.cumsum(values)])
    at = np.arange(len(values))
    return sums[np.clip(at + high + 1, 0, len(values))] - sums[np.clip(at + low, 0, len(values))]


def _term_features(analysis: Analysis) -> Features:
    """Sums over each sentence's content words of how much they matter, where they are new, and whether they last."""
    tokens = analysis.tokens
    token = np.flatnonzero(tokens.is_content)
    sentence = tokens.sentence[token]
    lemma = tokens.lemma[token]
    lecture = tokens.lecture[sentence]
    position = np.cumsum(tokens.size)[token]
    _, word, count = np.unique(lecture * len(tokens.lemmas) + lemma, return_inverse=True, return_counts=True)
    _, local, local_count = np.unique(
        analysis.chapter_of[sentence] * len(tokens.lemmas) + lemma, return_inverse=True, return_counts=True
    )
    order = np.argsort(word, kind="stable")
    same = np.diff(word[order]) == 0
    since, until = np.full((2, len(token)), np.inf)
    since[order[1:][same]] = until[order[:-1][same]] = np.diff(position[order])[same]
    fresh = np.ones(len(token), bool)  # not said earlier in the same sentence
    fresh[order[1:][same & (np.diff(sentence[order]) == 0)]] = False
    keys = word[order] * (position.max(initial=0) + 1000) + position[order]
    soon = np.zeros(len(token))
    soon[order] = keys.searchsorted(keys + 300) - np.arange(len(token)) - 1
    rarity = (6.3 - tokens.zipf[token]).clip(0.3, 3.5)
    weight = np.log(count[word]) * rarity
    keyness = analysis.keyness[token]
    values = {
        "content": np.ones(len(token)),
        "rarity": rarity,
        "weight": weight,
        "chapter_weight": np.log(local_count[local]) * rarity,
        "once": count[word] == 1,
        "keyness": keyness,
        "keyness_squared": keyness**2,
        "first_mention": weight * np.isinf(since),
        "first_key_mention": keyness * np.isinf(since),
        "new_here": weight * (since > 300),
        "opens_topic": np.log1p(soon) * rarity * (since > 300),
        "taken_up": np.log1p(soon) * rarity,
        "continues": rarity * (since < 40),
        "echoed": rarity * (until < 40),
        "last_here": weight * (until > 300),
    }
    return {name: np.bincount(sentence, x * fresh, len(tokens.sentences)) for name, x in values.items()}


def _cues(tokens: TokenTable) -> CueWords:
    """Each sentence's common words, its pairs of very common ones, and how it and its neighbours open and close."""
    zipf = tokens.zipf
    word = np.where((zipf >= CUE_ZIPF) | ~tokens.is_word, hashes(tokens.folded)[tokens.form], tokens.tags)
    plain = np.where((zipf >= 5.2) | ~tokens.is_word, word, tokens.tags)
    pairs = np.flatnonzero(tokens.sentence[1:] == tokens.sentence[:-1])
    filled = np.flatnonzero(np.diff(tokens.offsets))
    first, last = tokens.offsets[filled], tokens.offsets[filled + 1] - 1
    parts = (
        (tokens.sentence, bucket(0, word)),
        (tokens.sentence[pairs], bucket(1, plain[pairs], plain[pairs + 1])),
        (filled, bucket(2, plain[first])),
        (filled, bucket(3, plain[last])),
        (filled[:-1], bucket(4, plain[first[1:]])),
        (filled[1:], bucket(5, plain[last[:-1]])),
    )
    rows, buckets = map(np.concatenate, zip(*parts))
    order = np.argsort(rows, kind="stable")
    return CueWords(rows[order], buckets[order])


def sentence_features(analysis: Analysis) -> tuple[Features, CueWords]:
    tokens = analysis.tokens
    parts = analysis.once(importance_parts)
    turns = analysis.tokens.turns
    words = np.maximum(parts.words, 1)

    def relative(values: np.ndarray) -> np.ndarray:
        """Against the lecture's typical word."""
        return values - tokens.lecture_mean(values, words)

    features = {"words": np.log(words), "words_relative": relative(np.log(words)), "structure": parts.structure}
    features |= {"linguistic": parts.linguistic / words, "ngram": relative(parts.ngram / words)}
    sums = _term_features(analysis) | {"lte": parts.lte, "key": parts.key}
    for name, values in sums.items():
        features |= {name: relative(np.log1p(values)), f"{name}_density": relative(np.log1p(10 * values / (words + 3)))}
    graph = analysis.once(chapter_graph)
    visits = walk_scores(analysis, graph, importance(parts.key, parts), analysis.chapter_of)
    features["walk"] = relative(np.log(visits + 0.05))

    for name in ("NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM", "PRON", "AUX", "INTJ", "PUNCT", "CCONJ", "SCONJ"):
        features[name] = tokens.per_sentence(tokens.tags == TAG_INDEX[name]) / (words + 2)
    spoken = np.flatnonzero(tokens.is_word)
    stutter = np.zeros(len(tokens.form))
    lemma = tokens.lemma[spoken]
    stutter[spoken] = (lemma == np.roll(lemma, 1)) | (lemma == np.roll(lemma, 2))
    asks = tokens.per_sentence(tokens.among({"?"})) > 0
    features |= {"stutter": tokens.per_sentence(stutter) / (words + 2), "asks": asks, "answers": np.roll(asks, 1)}

    before = np.cumsum(tokens.sizes) - tokens.sizes
    for name, group in (("lecture", tokens.lecture), ("chapter", analysis.chapter_of)):
        done = before - before[group.searchsorted(group)]
        size = np.bincount(group, tokens.sizes)[group]
        features |= {
            f"{name}_done": np.log(done + 20),
            f"{name}_left": np.log(size - done + 20),
            f"{name}_share": done / (size + 1),
        }
    features["lecture_size"] = np.log(np.bincount(tokens.lecture, tokens.sizes)[tokens.lecture].clip(1000, 20000))
    for span, (low, high) in _SURROUNDINGS.items():
        nearby = _around(words, low, high)
        features[f"words_{span}"] = relative(np.log1p(nearby))
        for name in ("weight", "keyness", "new_here", "once"):
            features[f"{name}_{span}"] = relative(np.log1p(10 * _around(sums[name], low, high).clip(0) / (nearby + 5)))
    features |= {
        "chinese": tokens.in_language("zh"),
        "next_turn": np.roll(turns.starts, -1),
        "next_pause": np.roll(turns.pause, -1),
    }
    return features | {f"turn_{name}": values for name, values in vars(turns).items() if name != "voice"}, _cues(tokens)
