"""Recognition errors for text that has no audio: sound-alike substitutions, deletions and insertions."""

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

# The shape of the errors, set after Whisper tiny on classroom lectures; docs/research.md compares the two.
ERROR_SHARES = {"substitute": 0.45, "delete": 0.27, "insert": 0.28}
RARITY = 0.4  # standard deviations of risk for each power of ten that a word is rarer
CLUMPING = 0.72  # the correlation between neighbouring words' risks
RIGHT_CONFIDENCE, WRONG_CONFIDENCE = (6.0, 0.5), (2.8, 0.8)  # beta distributions, which overlap
_VOCABULARY = 20_000


@cache
def _by_sound(language: str) -> dict[str, list[str]]:
    """Common words, or characters where each counts as a word, by their sound; the commonest first."""
    import wordfreq

    table, writing = defaultdict(list), writing_for(language)
    for word in wordfreq.top_n_list(language if language in wordfreq.available_languages() else "en", _VOCABULARY):
        is_one_unit = writing.spaces_between_words or len(word) == 1
        if word.isalpha() and is_one_unit and writing_in(word).characters is writing.characters:
            table[sound(word)].append(word)
    return table


@lru_cache(maxsize=1 << 16)
def sound_alikes(word: str, language: str) -> tuple[str, ...]:
    """Up to five other words that sound like this one."""
    language = writing_in(word).code or latin_language(language)
    table, own = _by_sound(language), sound(word)
    found = [other for other in table.get(own, ()) if other != word][:30]
    if len(found) < 3:
        near = process.extract(own, _sounds(language), scorer=Levenshtein.distance, limit=6)
        found += [other for code, *_ in near if code != own for other in table[code][:3]]
    return tuple(sorted(found, key=lambda other: Levenshtein.distance(word, other) - zipf(other, language))[:5])


@cache
def _sounds(language: str) -> list[str]:
    return list(_by_sound(language))


def _fates(words: list[str], language: str, rate: float, draw: np.random.Generator) -> list[str | None]:
    """Exactly `rate` of the words get an error: the rare more often, and in clumps."""
    rarity = {word: max(0.0, 5 - zipf(word, language)) * writing_in(word).spaces_between_words for word in set(words)}
    shocks = np.sqrt(1 - CLUMPING**2) * draw.standard_normal(len(words))
    risk = np.array(list(itertools.accumulate(shocks.tolist(), lambda before, shock: CLUMPING * before + shock)))
    risk += RARITY * np.array([rarity[word] for word in words])
    fates: list[str | None] = [None] * len(words)
    wrong = np.sort(np.argsort(-risk)[: round(rate * len(words))])
    for i, kind in zip(
        wrong.tolist(), draw.choice(list(ERROR_SHARES), len(wrong), p=list(ERROR_SHARES.values())).tolist()
    ):
        # An insertion beside a deletion would count as one substitution.
        fates[i] = "substitute" if {"delete", "insert"} <= {kind, *fates[max(0, i - 2) : i]} else kind
    return fates


def corrupt(transcript: Transcript, rate: float, seed: int, name: str = "") -> Transcript:
    """The same sentences with about `rate` errors a word. `name` gives each document a draw of its own."""
    language = transcript.language or "en"
    draw = np.random.default_rng([seed, zlib.crc32(name.encode()), round(1000 * rate)])
    spans = [unit_spans(sentence.text) for sentence in transcript.sentences]
    words = [fold(sentence.text[a:b]) for sentence, own in zip(transcript.sentences, spans) for a, b in own]
    if not words:
        return transcript
    picks = draw.geometric(0.5, len(words)).tolist()
    others = draw.integers(len(words), size=len(words)).tolist()
    right, wrong = (draw.beta(*shape, len(words)).round(3).tolist() for shape in (RIGHT_CONFIDENCE, WRONG_CONFIDENCE))
    fates = _fates(words, language, rate, draw)
    numbers = itertools.count()
    sentences = list[Sentence]()
    for sentence, own in zip(transcript.sentences, spans):
        text, at, sure = "", 0, list[float]()  # `sure` is each character's confidence
        for (a, b), i in zip(own, numbers):
            said = sentence.text[a:b]
            intact = 0 if fates[i] else len(said)  # how many of its characters are right
            if fates[i] == "substitute":
                options = sound_alikes(words[i], language)
                other = options[(picks[i] - 1) % len(options)]
                said = other.capitalize() if said.istitle() else other
            elif fates[i] == "delete":
                said = ""
            elif fates[i] == "insert":
                said += separator(said, words[others[i]])
                said, intact = said + words[others[i]], len(said)
            sure += [1.0] * (a - at) + [right[i]] * intact + [wrong[i]] * (len(said) - intact)
            text, at = text + sentence.text[at:a] + said, b
        text += sentence.text[at:]
        heard = tuple(Word(text[a:b], confidence=min(sure[a:b], default=1.0)) for a, b in word_spans(text))
        sentences.append(replace(sentence, text=" ".join(text.split()), words=heard))
    return replace(transcript, sentences=tuple(sentences))
