"""A course's words as flat arrays, which every later stage reads."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from asr.text import HAN, count_words, guess_language, is_word, locate
from asr.transcript import Sentence, Transcript
from summarize.language import lexicon
from summarize.language.tagger import tag
from summarize.language.treebank import TAGS
from summarize.language.trigram import Trigrams
from summarize.tables import Tables, shipped
from summarize.turns import Turns, find_turns

TAG = {name: number for number, name in enumerate(TAGS)}
SHIPPED_LANGUAGES = ("en", "zh")
_CHUNK = re.compile(r"\S+")


def tag_set(*names: str) -> np.ndarray:
    """A table to index by tags: true for these."""
    return np.isin(TAGS, names)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """range(start, start + length) for each pair, one after another."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


class Text:
    """The tokens of a course, punctuation included.

    For each token: `form` (an index into `forms`, the distinct spellings), `sentence`, `begin` and `end` in the
    sentence's text, and `tags`. For each form: `folded`, `lemma_of` (an index into `lemmas`), `zipf`, and `size` in
    words. Sentence s has the tokens from `offsets[s]`, and lecture l the sentences from `lecture_offsets[l]`.
    """

    def __init__(self, transcripts: Sequence[Transcript], grammars: Mapping[str, Tables] | None = None) -> None:
        self.sentences: list[Sentence] = [s for transcript in transcripts for s in transcript.sentences]
        counts = [len(transcript.sentences) for transcript in transcripts]
        self.lecture_offsets, self.lecture = np.cumsum([0, *counts]), np.repeat(np.arange(len(counts)), counts)
        self._grammars = grammars or {}
        self.forms: list[str] = []
        self.languages: list[str] = []  # each sentence's
        self._form_languages: list[str] = []
        self._tokenize(transcripts)
        self.folded = [lexicon.fold(form) for form in self.forms]
        pairs, numbers = list(zip(self.folded, self._form_languages)), dict[str, int]()
        self.lemma_of = np.array([numbers.setdefault(lexicon.lemma(*pair), len(numbers)) for pair in pairs], int)
        self.lemmas = list(numbers)
        self.zipf = np.array([lexicon.zipf(*pair) for pair in pairs])
        self.size = np.array(
            [0 if form[0] in "'’" or form.lower() == "n't" else count_words(form) for form in self.forms], int
        )
        self.is_word = np.array([is_word(form) for form in self.forms], bool)[self.form]
        self.is_filler = self.among(lexicon.FILLERS)
        self.sizes = np.array([count_words(sentence.text) for sentence in self.sentences], int)
        self.tags = self._tag()

    def _tokenize(self, transcripts: Sequence[Transcript]) -> None:
        """Each distinct run of text between spaces is cut once."""
        chunks: dict[str, dict[str, int]] = {}
        forms: dict[tuple[str, str], int] = {}
        pieces: list[tuple[int, int, int]] = []
        firsts, used, places, chunk_counts = [0], list[int](), list[int](), list[int]()
        for transcript in transcripts:
            language = transcript.language or guess_language(" ".join(s.text for s in transcript.sentences))
            language = "en" if language in ("zh", "yue") else language  # for its Latin words
            known = chunks.setdefault(language, {})
            for sentence in transcript.sentences:
                before = len(used)
                for match in _CHUNK.finditer(sentence.text):
                    if (chunk := match.group()) not in known:
                        known[chunk] = len(firsts) - 1
                        spans = lexicon.split(chunk)
                        pieces += [(a, b, forms.setdefault((chunk[a:b], language), len(forms))) for a, b in spans]
                        firsts.append(len(pieces))
                    used.append(known[chunk])
                    places.append(match.start())
                chunk_counts.append(len(used) - before)
                self.languages.append("zh" if language == "en" and HAN.search(sentence.text) else language)
        self.forms, self._form_languages = [form for form, _ in forms], [language for _, language in forms]
        lengths = np.diff(firsts)[used]
        begin, end, self.form = np.array(pieces, int).reshape(-1, 3)[ranges(np.array(firsts)[used], lengths)].T.copy()
        shift = np.repeat(np.array(places, int), lengths)
        self.begin, self.end = begin + shift, end + shift
        self.sentence = np.repeat(np.repeat(np.arange(len(self.sentences)), chunk_counts), lengths)
        self.offsets = self.sentence.searchsorted(np.arange(len(self.sentences) + 1))

    def tables(self, language: str) -> Tables | None:
        return self._grammars.get(language) or (shipped(language) if language in SHIPPED_LANGUAGES else None)

    def _tag(self) -> np.ndarray:
        """Without a tagger, common words count as particles and all others as nouns."""
        tags = np.where(self.zipf[self.form] >= lexicon.COMMON, TAG["PART"], TAG["NOUN"]).astype(np.int8)
        languages = np.array(self.languages, str)
        for language in sorted(set(self.languages)):
            if tables := self.tables(language):
                own = (languages == language)[self.sentence]
                tags[own] = tag(tables, self.forms, self.form[own], np.diff(self.offsets)[languages == language])
        latin = np.array([form.isascii() and form[0].isalpha() for form in self.forms], bool)[self.form]
        guest = latin & self.chinese[self.sentence]  # English in Mandarin is nearly all terminology
        tags[guest] = np.where(self.zipf[self.form[guest]] >= 5.9, TAG["X"], TAG["NOUN"])
        tags[self.is_filler] = TAG["INTJ"]
        tags[~self.is_word] = TAG["PUNCT"]
        return tags

    def among(self, words: frozenset[str] | set[str]) -> np.ndarray:
        """For each token, whether it is one of these folded words."""
        return np.array([word in words for word in self.folded], bool)[self.form]

    def per_sentence(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.sentence, values, len(self.sentences))

    def surface(self, first: int, last: int) -> str:
        """Tokens of one sentence, as they were written."""
        return self.sentences[self.sentence[first]].text[self.begin[first] : self.end[last]]

    @cached_property
    def is_han(self) -> np.ndarray:
        return np.array([bool(HAN.match(form)) for form in self.forms], bool)[self.form]

    @cached_property
    def chinese(self) -> np.ndarray:
        """For each sentence, whether it is in Chinese."""
        return np.array(self.languages) == "zh"

    @cached_property
    def is_content(self) -> np.ndarray:
        telling = (self.zipf[self.form] < np.where(self.is_han, 6.0, 5.85)) & (
            self.is_han | (self.end - self.begin > 1)
        )
        return tag_set("NOUN", "PROPN", "VERB", "ADJ")[self.tags] & telling & ~self.among(lexicon.VAGUE)

    @cached_property
    def turns(self) -> Turns:
        return find_turns(self.sentences, self.sizes, self.lecture)

    @cached_property
    def times(self) -> np.ndarray:
        """When each token is said: its word's start, or else its place in its sentence's span; NaN if neither is
        known.
        """
        start, end, size = np.array([(s.start, s.end, len(s.text)) for s in self.sentences], float)[self.sentence].T
        return np.where(np.isnan(self.heard[:, 0]), start + (end - start) * self.begin / size, self.heard[:, 0])

    @cached_property
    def heard(self) -> np.ndarray:
        """For each token, its word's start, end, confidence and `Prosody`: [tokens, 10], NaN where unknown."""
        table = np.full((len(self.form), 10), np.nan)
        for number, sentence in enumerate(self.sentences):
            if sentence.words:
                own = slice(self.offsets[number], self.offsets[number + 1])
                places = np.searchsorted(
                    locate(sentence.text, (w.text for w in sentence.words)), self.begin[own], "right"
                )
                rich = any(word.prosody for word in sentence.words)
                rows = [(*w[1:4], *(w.prosody or (None,) * 7)) if rich else w[1:4] for w in sentence.words]
                table[own, : len(rows[0])] = np.array(rows, float)[np.maximum(places - 1, 0)]
        return table

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.nan_to_num(self.heard[:, 2], nan=1.0)

    @cached_property
    def trigrams(self) -> Trigrams:
        backgrounds = filter(None, map(self.tables, sorted(set(self.languages))))
        return Trigrams(backgrounds, self.folded, self.form[self.is_word], self.per_sentence(self.is_word).astype(int))
