"""The words and phrases that could make a chapter's title, with features that depend on its lecture alone."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from asr.language import writing_for
from summarize.arrays import unit_rows
from summarize.encoder.signals import EncodedLecture
from summarize.language import WORDS
from summarize.language.base import TermRole
from summarize.models.features import CueWords, Features, bucket
from summarize.models.mlp import sigmoid
from summarize.signals import lecture_token_signals, sentence_signals
from summarize.tokens import TAG_INDEX, TokenTable, tag_set

MAX_TITLE_TOKENS = 7
MAX_TITLE_CANDIDATES = 40  # phrases of a chapter: those whose words are likeliest to be in a title
TYPICAL_TITLE_WORDS = 3.5  # content words
_MIN_TITLE_CUE_ZIPF = 3.8
_TITLE_SIGNALS = ("title", "heading", "term", "defined", "abstract", "in_point", "in_overview", "opens_chapter")


class LectureWords:
    """The arrays over one lecture's tokens that titles are made from. Tokens and sentences are counted in it."""

    def __init__(self, tokens: TokenTable, lecture: int, encoded: EncodedLecture, roles: np.ndarray) -> None:
        """`roles` is `title_roles(tokens)`."""
        first, end = tokens.lecture_offsets[lecture : lecture + 2]
        self.table, self._first_sentence = tokens, first
        self.first_token = tokens.offsets[first]
        in_lecture = slice(self.first_token, tokens.offsets[end])
        self.offsets = tokens.offsets[first : end + 1] - self.first_token
        self.sentence = tokens.sentence[in_lecture] - first
        self.tags, self.zipf, self.role = tokens.tags[in_lecture], tokens.zipf[in_lecture], roles[in_lecture]
        self.lemma = np.unique(tokens.lemma[in_lecture], return_inverse=True)[1]
        self.lemma_counts = np.bincount(self.lemma)
        self.first_use = np.unique(self.lemma, return_index=True)[1]
        self.is_initial = tokens.begin[in_lecture] == 0
        self.writing = writing_for(Counter(tokens.languages[first:end]).most_common(1)[0][0])
        self.is_chinese = float(self.writing.code == "zh")
        self.cues = np.pad(tokens.cue_hashes(_MIN_TITLE_CUE_ZIPF, in_lecture), (0, 2))  # so -1 and the end are edges
        self.vectors = unit_rows(encoded.vectors - encoded.vectors.mean(0, np.float32))
        self.signals = lecture_token_signals(tokens, lecture, encoded)
        self.signals |= {name: values[self.sentence] for name, values in sentence_signals([encoded]).items()}

    def opening(self, sentence: int) -> str:
        return self.table.sentences[self._first_sentence + sentence].text

    def surface(self, first: int, last: int) -> str:
        offset = int(self.first_token)
        return " ".join(self.table.surface(offset + first, offset + last).split())


class TitleRole:
    """What a token can be in a title."""

    NONE, CONNECTOR, MODIFIER, HEAD = range(4)


def title_roles(tokens: TokenTable) -> np.ndarray:
    """A `TitleRole` for each token of the course: by its tag, unless its language gives the word a role in terms."""
    term_role = tokens.by_word(lambda language, word: int(language.term_role(word)))
    by_tag = term_role == TermRole.BY_TAG
    is_specific = tokens.is_word & ~tokens.among(WORDS.vague) & ~tokens.is_filler
    is_gerund = tokens.by_word(lambda language, word: word.endswith(language.gerund_endings))
    is_participle = tokens.by_word(lambda language, word: word.endswith(language.participle_endings))
    is_verb = (tokens.tags == TAG_INDEX["VERB"]) & tokens.is_content
    is_head = np.where(by_tag, tag_set("NOUN", "PROPN")[tokens.tags] | is_verb & is_gerund, term_role == TermRole.HEAD)
    modifies = np.where(by_tag, tag_set("ADJ", "NUM")[tokens.tags] | is_verb & is_participle, term_role > TermRole.NONE)
    conditions = [
        tokens.among(WORDS.title_connectors),
        is_specific & is_head & tokens.is_uncommon,
        is_specific & modifies,
    ]
    return np.select(conditions, [TitleRole.CONNECTOR, TitleRole.HEAD, TitleRole.MODIFIER], TitleRole.NONE)


class TitleWords(NamedTuple):
    """A row for each lemma of a chapter that could be in its title."""

    token: np.ndarray  # its first use in the chapter
    features: Features
    cues: CueWords


def title_words(words: LectureWords, first: int, end: int) -> TitleWords:
    """For the chapter of the sentences from `first` to `end`."""
    low, high = words.offsets[[first, end]]
    token = low + np.flatnonzero(words.role[low:high] >= TitleRole.MODIFIER)
    lemma, earliest, row, count = np.unique(
        words.lemma[token], return_index=True, return_inverse=True, return_counts=True
    )
    size, lecture_size = max(1, high - low), max(1, len(words.lemma))

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values, len(lemma))

    def uses_between(start: int, stop: int) -> np.ndarray:
        return np.bincount(words.lemma[max(0, start) : stop], minlength=len(words.lemma_counts))[lemma]

    typicality = (words.vectors[first:end] @ unit_rows(words.vectors[first:end].sum(0)))[words.sentence[token] - first]
    lecture_count = words.lemma_counts[lemma]
    beside = np.append(words.role, TitleRole.NONE)
    features = {
        "tf": np.log(count),
        "relative_tf": np.log(count / count.max(initial=1)),
        "lecture_tf": np.log(lecture_count),
        "concentration": np.log((count + 0.5) / (lecture_count * size / lecture_size + 0.5)),
        "zipf": words.zipf[token[earliest]],
        "first_place": np.log1p(token[earliest] - low),
        "new_in_lecture": words.first_use[lemma] >= low,
        "mean_place": total((token - low) / size) / count,
        "spread": np.bincount(np.unique(row * 8 + 8 * (token - low) // size) // 8, minlength=len(lemma)),
        "in_opening": np.log1p(uses_between(low, low + 80)),
        "in_first_third": np.log1p(uses_between(low, low + size // 3)),
        "just_before": np.log1p(uses_between(low - 80, low)),
        "just_after": np.log1p(uses_between(high, high + 400)),
        "in_lecture_opening": np.log1p(uses_between(0, 400)),
        "typicality": total(typicality) / count,
        "typicality_sum": np.log1p(total(typicality.clip(0))),
        "in_compound": total(np.maximum(beside[token - 1], beside[token + 1]) >= TitleRole.MODIFIER) / count,
        **{tag: total(words.tags[token] == TAG_INDEX[tag]) / count for tag in ("NOUN", "PROPN", "ADJ", "VERB")},
        "chapter_size": np.full(len(lemma), np.log(size)),
        "chapter_share": np.full(len(lemma), size / lecture_size),
        "is_first_chapter": np.full(len(lemma), first == 0),
        "chinese": np.full(len(lemma), words.is_chinese),
    }
    for name in _TITLE_SIGNALS:
        features[f"signal_{name}"] = total(words.signals[name][token]) / count
        features[f"signal_{name}_mass"] = np.log(total(sigmoid(words.signals[name][token])) + 1e-3)
    cues = CueWords.of(
        (row, bucket(0, words.cues[token])),
        (row, bucket(1, words.cues[token - 1])),
        (row, bucket(2, words.cues[token + 1])),
    )
    return TitleWords(token[earliest], features, cues)


class TitlePhrases(NamedTuple):
    """A row for each phrase of a chapter that could be its title, with its first and last token at one of its uses."""

    first: np.ndarray
    last: np.ndarray
    features: Features
    cues: CueWords


def title_phrases(words: LectureWords, first: int, end: int, lemma_probs: np.ndarray) -> TitlePhrases:
    """Runs that end in a noun and hold only nouns, their modifiers and connectors such as "of the".

    `lemma_probs` has each lemma's probability of being in this chapter's title.
    """
    low, high = words.offsets[[first, end]]
    role = np.append(words.role, [TitleRole.NONE] * MAX_TITLE_TOKENS)
    is_content = role >= TitleRole.MODIFIER
    starts = low + np.flatnonzero(is_content[low:high])
    window = starts[:, None] + np.arange(MAX_TITLE_TOKENS)  # [start, offset]
    lemma, sentence = words.lemma.take(window, mode="clip"), words.sentence.take(window, mode="clip")
    repeats = np.tril(lemma[:, :, None] == lemma[:, None], -1).any(2) & is_content[window]
    intact = np.logical_and.accumulate((role[window] > TitleRole.NONE) & (sentence == sentence[:, :1]) & ~repeats, 1)
    run, offset = np.nonzero(intact & (role[window] == TitleRole.HEAD))
    probs = lemma_probs[lemma] * is_content[window]
    prob_sums, content_counts = probs.cumsum(1)[run, offset], is_content[window].cumsum(1)[run, offset]
    expected_f1 = 2 * prob_sums / (content_counts + TYPICAL_TITLE_WORDS)
    inside = np.arange(MAX_TITLE_TOKENS) <= offset[:, None]
    _, phrase, count = np.unique(np.where(inside, lemma[run], -1), axis=0, return_inverse=True, return_counts=True)
    phrase = phrase.ravel()  # numpy 2.0.0 gives a column
    whole_left, whole_right = ~is_content[starts[run] - 1], ~is_content[starts[run] + offset + 1]
    # Of each phrase's uses, show one in mid-sentence if there is one, since its capitals are its own.
    by_phrase = np.lexsort((starts[run], words.is_initial[starts[run]], phrase))
    use = by_phrase[np.flatnonzero(np.diff(phrase[by_phrase], prepend=-1))]
    use = use[np.lexsort((starts[run[use]], -(expected_f1[use] * count**0.1).round(6)))[:MAX_TITLE_CANDIDATES]]
    first_token, last_token, uses = starts[run[use]], starts[run[use]] + offset[use], count[phrase[use]]
    in_phrase = inside[use] & is_content[window[run[use]]]
    features = {
        "expected_f1": expected_f1[use],
        "relative_f1": expected_f1[use] / (expected_f1.max(initial=0) + 1e-6),
        "least_prob": np.log(np.where(in_phrase, probs[run[use]], 1).min(1) + 1e-3),
        "first_prob": np.log(lemma_probs[words.lemma[first_token]] + 1e-3),
        "last_prob": np.log(lemma_probs[words.lemma[last_token]] + 1e-3),
        "content_words": content_counts[use],
        "connectors": offset[use] + 1 - content_counts[use],
        "uses": np.log(uses),
        "whole_left": np.bincount(phrase, whole_left)[phrase[use]] / uses,
        "whole_right": np.bincount(phrase, whole_right)[phrase[use]] / uses,
        "place": np.log1p(first_token - low),
        "chinese": np.full(len(use), words.is_chinese),
    }
    for name in ("heading", "term"):  # at all its uses: at its weakest word, and at the words beside it
        signal = words.signals[name]
        weakest = np.minimum.accumulate(signal.take(window, mode="clip"), 1)[run, offset]
        before, after = signal[starts[run] - 1], signal.take(starts[run] + offset + 1, mode="clip")
        for part, values in (("weakest", weakest), ("before", before), ("after", after)):
            features[f"signal_{name}_{part}"] = np.bincount(phrase, values)[phrase[use]] / uses
        features[f"signal_{name}_mass"] = np.log(np.bincount(phrase, sigmoid(weakest))[phrase[use]] + 1e-3)
    row, place = np.nonzero(inside[use])
    token = first_token[row] + place
    shape = np.where(is_content[token], words.tags[token], words.cues[token])
    rows = np.arange(len(use))
    cues = CueWords.of(
        (row, bucket(0, words.cues[token])),
        (row, bucket(1, shape, np.where(place > 0, np.roll(shape, 1), -1))),
        (rows, bucket(2, words.cues[first_token - 1])),
        (rows, bucket(3, words.cues[last_token + 1])),
        (rows, bucket(4, words.tags[last_token])),
    )
    return TitlePhrases(first_token, last_token, features, cues)
