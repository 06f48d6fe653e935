"""Simulating recognition errors in text: sound-alike substitutions, deletions and insertions."""

import itertools
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from asr.language import latin_language, writing_for, writing_in
from asr.text import separator, unit_spans, word_spans
from asr.transcript import Sentence, Transcript, Word
from summarize.language.lexicon import fold, zipf
from summarize.retrieval.matching import sound

# These were set to resemble Whisper tiny's errors on classroom lectures; docs/research.md compares the two.
# Each word draws a Gaussian "risk", and the words with the highest risks get the errors.
ERROR_SHARES = {"substitute": 0.45, "delete": 0.27, "insert": 0.28}
RARE_BELOW_ZIPF = 5  # a word's rarity is how far its Zipf frequency falls below this
RISK_PER_RARITY = 0.4  # standard deviations of risk for each power of ten that a word is rarer
RISK_CORRELATION = 0.72  # between neighbouring words, which makes errors come in bursts
CORRECT_CONFIDENCE_BETA = (6.0, 0.5)  # the parameters of a beta distribution
WRONG_CONFIDENCE_BETA = (2.8, 0.8)  # it overlaps the other, as with real confidences

_SUBSTITUTE_VOCABULARY_SIZE = 20_000
_MAX_HOMOPHONES = 30
_MIN_HOMOPHONES = 3  # with fewer, words with similar phonetic codes are candidates too
_NEAREST_CODE_COUNT = 6
_WORDS_PER_NEAR_CODE = 3
_MAX_SOUND_ALIKES = 5


@cache
def _words_by_code(language: str) -> dict[str, list[str]]:
    """A language's common words by phonetic code, most frequent first. For Chinese they are single characters."""
    import wordfreq

    writing = writing_for(language)
    list_language = language if language in wordfreq.available_languages() else "en"
    words_by_code = defaultdict(list)
    for word in wordfreq.top_n_list(list_language, _SUBSTITUTE_VOCABULARY_SIZE):
        is_one_unit = writing.spaces_between_words or len(word) == 1
        if word.isalpha() and is_one_unit and writing_in(word).characters is writing.characters:
            words_by_code[sound(word)].append(word)
    return words_by_code


@cache
def _phonetic_codes(language: str) -> list[str]:
    return list(_words_by_code(language))


@lru_cache(maxsize=1 << 16)
def sound_alikes(word: str, language: str) -> tuple[str, ...]:
    """Up to five other words that sound like this one. Frequent words with a similar spelling come first."""
    language = writing_in(word).code or latin_language(language)
    words_by_code = _words_by_code(language)
    word_code = sound(word)
    candidates = [other for other in words_by_code.get(word_code, ()) if other != word][:_MAX_HOMOPHONES]
    if len(candidates) < _MIN_HOMOPHONES:
        codes = _phonetic_codes(language)
        for code, *_ in process.extract(word_code, codes, scorer=Levenshtein.distance, limit=_NEAREST_CODE_COUNT):
            if code != word_code:
                candidates += words_by_code[code][:_WORDS_PER_NEAR_CODE]
    candidates.sort(key=lambda other: Levenshtein.distance(word, other) - zipf(other, language))
    return tuple(candidates[:_MAX_SOUND_ALIKES])


def _draw_errors(words: list[str], language: str, rate: float, rng: np.random.Generator) -> list[str | None]:
    """Draw each word's kind of error: a key of `ERROR_SHARES`, or None if the word stays correct.

    Exactly `rate` of the words get an error, rare words more often. Rarity is ignored in scripts without spaces.
    """
    rarity = {
        word: max(0.0, RARE_BELOW_ZIPF - zipf(word, language)) * writing_in(word).spaces_between_words
        for word in set(words)
    }
    # An AR(1) process with unit variance.
    innovations = (np.sqrt(1 - RISK_CORRELATION**2) * rng.standard_normal(len(words))).tolist()
    risk = np.array(list(itertools.accumulate(innovations, lambda previous, new: RISK_CORRELATION * previous + new)))
    risk += RISK_PER_RARITY * np.array([rarity[word] for word in words])
    positions = np.sort(np.argsort(-risk)[: round(rate * len(words))]).tolist()
    kinds = rng.choice(list(ERROR_SHARES), len(positions), p=list(ERROR_SHARES.values())).tolist()
    errors: list[str | None] = [None] * len(words)
    for i, kind in zip(positions, kinds):
        # An insertion near a deletion would be scored as one substitution, so substitute instead to keep the rate.
        errors[i] = "substitute" if {"delete", "insert"} <= {kind, *errors[max(0, i - 2) : i]} else kind
    return errors


def simulate_errors(transcript: Transcript, rate: float, seed: int, name: str = "") -> Transcript:
    """Return the transcript with simulated errors and word confidences. Its sentence boundaries stay.

    Args:
        transcript: The clean transcript.
        rate: The error rate to aim at, in errors per word.
        seed: The random seed.
        name: The document's name, which is mixed into the seed so that each document gets different errors.
    """
    language = transcript.language or "en"
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), round(1000 * rate)])
    spans_by_sentence = [unit_spans(sentence.text) for sentence in transcript.sentences]
    words = [
        fold(sentence.text[start:end])
        for sentence, spans in zip(transcript.sentences, spans_by_sentence)
        for start, end in spans
    ]
    if not words:
        return transcript
    # Each of these is drawn for every word, whether or not the word turns out to need it.
    substitute_ranks = rng.geometric(0.5, len(words)).tolist()  # from 1, into the word's sound-alikes
    insertion_indices = rng.integers(len(words), size=len(words)).tolist()  # into `words`
    confidence_if_correct = rng.beta(*CORRECT_CONFIDENCE_BETA, len(words)).round(3).tolist()
    confidence_if_wrong = rng.beta(*WRONG_CONFIDENCE_BETA, len(words)).round(3).tolist()
    errors = _draw_errors(words, language, rate, rng)
    word_indices = itertools.count()  # runs on from one sentence to the next
    sentences = list[Sentence]()
    for sentence, spans in zip(transcript.sentences, spans_by_sentence):
        text = ""
        confidences = list[float]()  # for each character of `text`
        previous_end = 0
        for (start, end), i in zip(spans, word_indices):
            hypothesis = sentence.text[start:end]
            correct_length = 0 if errors[i] else len(hypothesis)  # how many of its leading characters are correct
            if errors[i] == "substitute":
                candidates = sound_alikes(words[i], language)
                substitute = candidates[(substitute_ranks[i] - 1) % len(candidates)]
                hypothesis = substitute.capitalize() if hypothesis.istitle() else substitute
            elif errors[i] == "delete":
                hypothesis = ""
            elif errors[i] == "insert":
                inserted = words[insertion_indices[i]]
                hypothesis += separator(hypothesis, inserted)
                correct_length = len(hypothesis)
                hypothesis += inserted
            text += sentence.text[previous_end:start] + hypothesis
            confidences += [1.0] * (start - previous_end)  # spaces and punctuation
            confidences += [confidence_if_correct[i]] * correct_length
            confidences += [confidence_if_wrong[i]] * (len(hypothesis) - correct_length)
            previous_end = end
        text += sentence.text[previous_end:]
        hypothesis_words = tuple(
            Word(text[start:end], confidence=min(confidences[start:end], default=1.0))
            for start, end in word_spans(text)
        )
        sentences.append(replace(sentence, text=" ".join(text.split()), words=hypothesis_words))
    return replace(transcript, sentences=tuple(sentences))
