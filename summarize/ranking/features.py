"""The sentence features of the default method. Their names are stored in the fitted model."""

import numpy as np

from summarize.analysis import Analysis
from summarize.models.features import CueWords, Features, bucket
from summarize.ranking.importance import importance, importance_parts
from summarize.ranking.paper import chapter_graph, walk_scores
from summarize.tokens import TAG_INDEX, TokenTable

MIN_SENTENCE_CUE_ZIPF = 4.0  # only words this common are cues, so that no weight learns the training set's subjects
MIN_BIGRAM_CUE_ZIPF = 5.2  # likewise for bigrams, and for a sentence's first and last token
SHORT_RECURRENCE_WORDS = 40  # a word that recurs within this distance links neighbouring sentences
LONG_RECURRENCE_WORDS = 300  # a word that is absent for longer counts as new again
# The first and last sentence of each window, relative to the sentence being described.
_CONTEXT_WINDOWS = {"prior": (-1, -1), "next": (1, 1), "past": (-6, -2), "future": (2, 6), "region": (-25, 25)}


def _window_sum(values: np.ndarray, low: int, high: int) -> np.ndarray:
    """For each sentence i, the sum of the values from i + `low` to i + `high` inclusive."""
    sums = np.concatenate([[0], np.cumsum(values)])
    index = np.arange(len(values))
    return sums[np.clip(index + high + 1, 0, len(values))] - sums[np.clip(index + low, 0, len(values))]


def _content_word_features(analysis: Analysis) -> Features:
    """Sums over each sentence's distinct content words of their weight, their novelty and their later reuse."""
    tokens = analysis.tokens
    token = np.flatnonzero(tokens.is_content)
    sentence = tokens.sentence[token]
    lemma = tokens.lemma[token]
    lecture = tokens.lecture[sentence]
    position = np.cumsum(tokens.token_words)[token]  # in words
    # `word` numbers each pair of lecture and lemma, and `chapter_word` each pair of chapter and lemma.
    _, word, lecture_count = np.unique(lecture * len(tokens.lemmas) + lemma, return_inverse=True, return_counts=True)
    _, chapter_word, chapter_count = np.unique(
        analysis.chapter_of[sentence] * len(tokens.lemmas) + lemma, return_inverse=True, return_counts=True
    )
    order = np.argsort(word, kind="stable")
    same_word = np.diff(word[order]) == 0
    since_previous, until_next = np.full((2, len(token)), np.inf)  # the distance to the same word's adjacent uses
    since_previous[order[1:][same_word]] = until_next[order[:-1][same_word]] = np.diff(position[order])[same_word]
    first_in_sentence = np.ones(len(token), bool)
    first_in_sentence[order[1:][same_word & (np.diff(sentence[order]) == 0)]] = False
    # The margin of 1000 exceeds `LONG_RECURRENCE_WORDS`, so the search never reaches another word's keys.
    keys = word[order] * (position.max(initial=0) + 1000) + position[order]
    upcoming_uses = np.zeros(len(token))
    upcoming_uses[order] = keys.searchsorted(keys + LONG_RECURRENCE_WORDS) - np.arange(len(token)) - 1
    rarity = (6.3 - tokens.zipf[token]).clip(0.3, 3.5)
    weight = np.log(lecture_count[word]) * rarity
    keyness = analysis.keyness[token]
    is_new = since_previous > LONG_RECURRENCE_WORDS
    values = {
        "content": np.ones(len(token)),
        "rarity": rarity,
        "weight": weight,
        "chapter_weight": np.log(chapter_count[chapter_word]) * rarity,
        "once": lecture_count[word] == 1,  # used only once in the lecture
        "keyness": keyness,
        "keyness_squared": keyness**2,
        "first_mention": weight * np.isinf(since_previous),
        "first_key_mention": keyness * np.isinf(since_previous),
        "new_here": weight * is_new,  # not used for a long while before
        "opens_topic": np.log1p(upcoming_uses) * rarity * is_new,  # new here, and used often in what follows
        "taken_up": np.log1p(upcoming_uses) * rarity,  # used often in what follows
        "continues": rarity * (since_previous < SHORT_RECURRENCE_WORDS),  # also used just before
        "echoed": rarity * (until_next < SHORT_RECURRENCE_WORDS),  # used again just after
        "last_here": weight * (until_next > LONG_RECURRENCE_WORDS),  # not used for a long while after
    }
    return {name: np.bincount(sentence, x * first_in_sentence, len(tokens.sentences)) for name, x in values.items()}


def _sentence_cues(tokens: TokenTable) -> CueWords:
    """Each sentence's words, bigrams, and first and last token, and the adjacent tokens of its two neighbours.

    A word that is too rare to be a cue is replaced by its part of speech.
    """
    word, common_word = tokens.cue_hashes(MIN_SENTENCE_CUE_ZIPF), tokens.cue_hashes(MIN_BIGRAM_CUE_ZIPF)
    bigram_starts = np.flatnonzero(tokens.sentence[1:] == tokens.sentence[:-1])
    nonempty = np.flatnonzero(np.diff(tokens.offsets))
    first, last = tokens.offsets[nonempty], tokens.offsets[nonempty + 1] - 1
    parts = (
        (tokens.sentence, bucket(0, word)),
        (tokens.sentence[bigram_starts], bucket(1, common_word[bigram_starts], common_word[bigram_starts + 1])),
        (nonempty, bucket(2, common_word[first])),
        (nonempty, bucket(3, common_word[last])),
        (nonempty[:-1], bucket(4, common_word[first[1:]])),  # the next sentence's first token
        (nonempty[1:], bucket(5, common_word[last[:-1]])),  # the previous sentence's last
    )
    return CueWords.of(*parts)


def sentence_features(analysis: Analysis) -> tuple[Features, CueWords]:
    """The input of the default method's linear model, with one row for each sentence of the course."""
    tokens = analysis.tokens
    parts = analysis.cached(importance_parts)
    turns = tokens.turns
    words = np.maximum(parts.words, 1)

    def relative(values: np.ndarray) -> np.ndarray:
        """Subtract the lecture's mean, in which sentences are weighted by their length."""
        return values - tokens.lecture_mean(values, words)

    # The parts of equation 1, the content words, and the random walk.
    features = {"words": np.log(words), "words_relative": relative(np.log(words)), "structure": parts.structure}
    features |= {"linguistic": parts.linguistic / words, "ngram": relative(parts.ngram / words)}
    sums = _content_word_features(analysis) | {"lte": parts.lte, "key": parts.key}
    for name, values in sums.items():
        features |= {name: relative(np.log1p(values)), f"{name}_density": relative(np.log1p(10 * values / (words + 3)))}
    graph = analysis.cached(chapter_graph)
    visits = walk_scores(analysis, graph, importance(parts.key, parts), analysis.chapter_of)
    features["walk"] = relative(np.log(visits + 0.05))

    # Parts of speech, repetitions and questions.
    for name in ("NOUN", "PROPN", "VERB", "ADJ", "ADV", "NUM", "PRON", "AUX", "INTJ", "PUNCT", "CCONJ", "SCONJ"):
        features[name] = tokens.per_sentence(tokens.tags == TAG_INDEX[name]) / (words + 2)
    word_tokens = np.flatnonzero(tokens.is_word)
    lemma = tokens.lemma[word_tokens]
    is_repeat = np.zeros(len(tokens.form))  # of one of the two words before
    is_repeat[word_tokens] = (lemma == np.roll(lemma, 1)) | (lemma == np.roll(lemma, 2))
    is_question = tokens.per_sentence(tokens.among({"?"})) > 0
    features |= {
        "stutter": tokens.per_sentence(is_repeat) / (words + 2),
        "asks": is_question,
        "answers": np.roll(is_question, 1),  # follows a question
    }

    # Position in the lecture and in the chapter.
    words_before = np.cumsum(tokens.sentence_words) - tokens.sentence_words
    for name, group in (("lecture", tokens.lecture), ("chapter", analysis.chapter_of)):
        position = words_before - words_before[group.searchsorted(group)]
        size = np.bincount(group, tokens.sentence_words)[group]
        features |= {
            f"{name}_done": np.log(position + 20),
            f"{name}_left": np.log(size - position + 20),
            f"{name}_share": position / (size + 1),
        }
    features["lecture_size"] = np.log(
        np.bincount(tokens.lecture, tokens.sentence_words)[tokens.lecture].clip(1000, 20000)
    )

    # The neighbouring sentences, and speaker turns.
    for window, (low, high) in _CONTEXT_WINDOWS.items():
        window_words = _window_sum(words, low, high)
        features[f"words_{window}"] = relative(np.log1p(window_words))
        for name in ("weight", "keyness", "new_here", "once"):
            density = 10 * _window_sum(sums[name], low, high).clip(0) / (window_words + 5)
            features[f"{name}_{window}"] = relative(np.log1p(density))
    features |= {
        "chinese": tokens.in_language("zh"),
        "next_turn": np.roll(turns.starts, -1),
        "next_pause": np.roll(turns.pause, -1),
    }
    features |= {f"turn_{name}": values for name, values in vars(turns).items() if name not in ("voice", "is_listener")}
    return features, _sentence_cues(tokens)
