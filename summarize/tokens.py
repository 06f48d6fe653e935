"""A course's words as flat arrays, which every later stage reads."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from asr.language import latin_language, writing_in
from asr.text import NON_SPACE_RUN, count_words, guess_language, is_word, word_offsets
from asr.transcript import Prosody, Sentence, Transcript
from summarize.arrays import ranges
from summarize.language import WORDS, language_for, language_of_word, lexicon
from summarize.language.base import Language
from summarize.language.tagger import tag
from summarize.language.treebank import TAGS
from summarize.language.trigram import Trigrams
from summarize.models.tables import Tables, shipped
from summarize.turns import Turns, find_turns

MAX_EMBEDDED_TERM_ZIPF = 5.9
TAG_INDEX = {name: number for number, name in enumerate(TAGS)}
RECOGNIZED_COLUMNS: dict[str, int | slice] = {
    "start": 0,
    "confidence": 1,
    "prosody": slice(2, None),
}  # the columns of `TokenTable.recognized`


def tag_set(*names: str) -> np.ndarray:
    """A table to index by tags: true for these."""
    return np.isin(TAGS, names)


class TokenTable:
    """The tokens of a course, punctuation included.

    For each token: `form` (an index into `forms`, the distinct spellings, and into `folded`), `lemma` (an index into
    `lemmas`), `sentence`, `begin` and `end` in the sentence's text, `tags`, `zipf`, and `size` in words. Sentence s has
    `sizes[s]` words and the tokens from `offsets[s]`, and lecture l the sentences from `lecture_offsets[l]`.
    """

    def __init__(self, transcripts: Sequence[Transcript], grammars: Mapping[str, Tables] | None = None) -> None:
        self.sentences: list[Sentence] = [s for transcript in transcripts for s in transcript.sentences]
        counts = [len(transcript.sentences) for transcript in transcripts]
        self.lecture_offsets = np.cumsum([0, *counts])
        self.lecture = np.repeat(np.arange(len(counts)), counts)
        self._grammars = grammars or {}
        self.forms: list[str] = []
        self.languages: list[str] = []  # each sentence's
        self._form_languages: list[str] = []
        self._tokenize(transcripts)
        self._form_rules = list(map(language_of_word, self.forms, self._form_languages))
        self.folded = [lexicon.fold(form) for form in self.forms]
        pairs = list(zip(self.folded, self._form_languages))
        numbers = dict[str, int]()
        lemmas = [lexicon.lemma(*pair) for pair in pairs]
        self.lemma = np.array([numbers.setdefault(lemma, len(numbers)) for lemma in lemmas], int)[self.form]
        self.lemmas = list(numbers)
        self.is_inflected = np.array([a != b for a, b in zip(self.folded, lemmas)], bool)[self.form]
        self.zipf = np.array([lexicon.zipf(*pair) for pair in pairs])[self.form]
        clitic = self.where(lambda form: form[0] in "'’" or form.lower() == "n't", as_written=True)
        self.size = np.array(list(map(count_words, self.forms)), int)[self.form] * ~clitic
        self.is_word = self.where(is_word, as_written=True)
        self.is_filler = self.among(WORDS.fillers)
        self.sizes = np.array([count_words(sentence.text) for sentence in self.sentences], int)
        self.tags = self._tag()

    def _tokenize(self, transcripts: Sequence[Transcript]) -> None:
        """Each distinct run of text between spaces is cut once."""
        chunks: dict[str, dict[str, int]] = {}
        forms: dict[tuple[str, str], int] = {}
        pieces: list[tuple[int, int, int]] = []
        firsts = [0]
        used = list[int]()
        places = list[int]()
        chunk_counts = list[int]()
        for transcript in transcripts:
            language = latin_language(
                transcript.language or guess_language(" ".join(s.text for s in transcript.sentences))
            )
            known = chunks.setdefault(language, {})
            for sentence in transcript.sentences:
                before = len(used)
                for match in NON_SPACE_RUN.finditer(sentence.text):
                    if (chunk := match.group()) not in known:
                        known[chunk] = len(firsts) - 1
                        spans = lexicon.split(chunk)
                        pieces += [(a, b, forms.setdefault((chunk[a:b], language), len(forms))) for a, b in spans]
                        firsts.append(len(pieces))
                    used.append(known[chunk])
                    places.append(match.start())
                chunk_counts.append(len(used) - before)
                writing = writing_in(sentence.text)
                self.languages.append(writing.code if writing.embedded_language == language else language)
        self.forms, self._form_languages = [form for form, _ in forms], [language for _, language in forms]
        lengths = np.diff(firsts)[used]
        begin, end, self.form = np.array(pieces, int).reshape(-1, 3)[ranges(np.array(firsts)[used], lengths)].T.copy()
        shift = np.repeat(np.array(places, int), lengths)
        self.begin, self.end = begin + shift, end + shift
        self.sentence = np.repeat(np.repeat(np.arange(len(self.sentences)), chunk_counts), lengths)
        self.offsets = self.sentence.searchsorted(np.arange(len(self.sentences) + 1))

    def tables(self, language: str) -> Tables | None:
        return self._grammars.get(language) or (
            shipped(language) if language_for(language).has_shipped_grammar else None
        )

    def _tag(self) -> np.ndarray:
        """Without a tagger, common words count as particles and all others as nouns."""
        tags = np.where(self.zipf >= lexicon.COMMON, TAG_INDEX["PART"], TAG_INDEX["NOUN"]).astype(np.int8)
        languages = np.array(self.languages, str)
        for language in sorted(set(self.languages)):
            if tables := self.tables(language):
                own = (languages == language)[self.sentence]
                tags[own] = tag(tables, self.forms, self.form[own], np.diff(self.offsets)[languages == language])
        latin = self.where(lambda form: form.isascii() and form[0].isalpha(), as_written=True)
        embedded = latin & self.embeds_latin[self.sentence]  # such words are nearly all terminology
        tags[embedded] = np.where(self.zipf[embedded] >= MAX_EMBEDDED_TERM_ZIPF, TAG_INDEX["X"], TAG_INDEX["NOUN"])
        tags[self.is_filler] = TAG_INDEX["INTJ"]
        tags[~self.is_word] = TAG_INDEX["PUNCT"]
        return tags

    def where(self, test: Callable[[str], object], as_written: bool = False) -> np.ndarray:
        """For each token, whether its folded word passes a test, which each distinct word takes once."""
        return np.array([bool(test(word)) for word in (self.forms if as_written else self.folded)], bool)[self.form]

    def among(self, words: frozenset[str] | set[str]) -> np.ndarray:
        """For each token, whether it is one of these folded words."""
        return self.where(lambda word: word in words)

    def per_sentence(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.sentence, values, len(self.sentences))

    def lecture_mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each sentence, the weighted mean of its lecture's sentences' values."""
        return (np.bincount(self.lecture, values * weights) / np.bincount(self.lecture, weights).clip(1))[self.lecture]

    def surface(self, first: int, last: int) -> str:
        """Tokens of one sentence, as they were written."""
        return self.sentences[self.sentence[first]].text[self.begin[first] : self.end[last]]

    def by_word(self, rule: Callable[[Language, str], object]) -> np.ndarray:
        """For each token, the result of a rule, which is given its word's language and the folded word."""
        return np.array(list(map(rule, self._form_rules, self.folded)))[self.form]

    def by_sentence(self, rule: Callable[[Language], object]) -> np.ndarray:
        """For each sentence, the result of a rule, which is given its language."""
        results = {code: rule(language_for(code)) for code in set(self.languages)}
        return np.array([results[code] for code in self.languages])

    def in_language(self, code: str) -> np.ndarray:
        """For each sentence, whether it is in this language."""
        return np.array(self.languages) == code

    @cached_property
    def embeds_latin(self) -> np.ndarray:
        """For each sentence, whether its Latin words are in another language than its own."""
        return self.by_sentence(lambda language: language.writing.embedded_language is not None).astype(bool)

    @cached_property
    def is_uncommon(self) -> np.ndarray:
        """For each token, whether it is rare enough to be a content word."""
        return self.zipf < self.by_word(lambda language, _: language.max_content_zipf)

    @cached_property
    def is_content(self) -> np.ndarray:
        """For each token, whether it is a noun, verb or adjective that says something about the subject."""
        long_enough = self.end - self.begin >= self.by_word(lambda language, _: language.min_content_characters)
        telling = self.is_uncommon & long_enough
        return tag_set("NOUN", "PROPN", "VERB", "ADJ")[self.tags] & telling & ~self.among(WORDS.vague)

    @cached_property
    def turns(self) -> Turns:
        return find_turns(self.sentences, self.sizes, self.lecture)

    @cached_property
    def times(self) -> np.ndarray:
        """When each token is said: its word's start, or else its place in its sentence's span, or else NaN."""
        start, end, size = np.array([(s.start, s.end, len(s.text)) for s in self.sentences], float)[self.sentence].T
        own = self.recognized[:, RECOGNIZED_COLUMNS["start"]]
        return np.where(np.isnan(own), start + (end - start) * self.begin / size, own)

    @cached_property
    def recognized(self) -> np.ndarray:
        """For each token, its word's start, confidence and `Prosody`; NaN where unknown."""
        words = [word for sentence in self.sentences for word in sentence.words]
        table = np.full((len(words) + 1, 2 + len(Prosody._fields)), np.nan)  # the last row is for no word
        table[:-1, RECOGNIZED_COLUMNS["start"]] = np.array([word.start for word in words], float)
        table[:-1, RECOGNIZED_COLUMNS["confidence"]] = np.array([word.confidence for word in words], float)
        if spoken := [i for i, word in enumerate(words) if word.prosody]:
            table[spoken, RECOGNIZED_COLUMNS["prosody"]] = np.array([words[i].prosody for i in spoken], float)
        counts = np.array([len(sentence.words) for sentence in self.sentences], int)
        places = np.array(
            [at for s in self.sentences for at in word_offsets(s.text, [word.text for word in s.words])], int
        )
        shift = np.cumsum([0, *(len(sentence.text) + 1 for sentence in self.sentences)])[:-1]
        own = (places + np.repeat(shift, counts)).searchsorted(self.begin + shift[self.sentence], "right") - 1
        return table[np.where(counts[self.sentence], own.clip((np.cumsum(counts) - counts)[self.sentence]), -1)]

    def without(self, field: str) -> "TokenTable":
        """As if the words had come with no "confidence", or no "prosody"."""
        other = copy(self)
        other.recognized = self.recognized.copy()
        other.recognized[:, RECOGNIZED_COLUMNS[field]] = np.nan
        vars(other).pop("confidence", None)
        return other

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.nan_to_num(self.recognized[:, RECOGNIZED_COLUMNS["confidence"]], nan=1.0)

    @cached_property
    def trigrams(self) -> Trigrams:
        backgrounds = filter(None, map(self.tables, sorted(set(self.languages))))
        return Trigrams(backgrounds, self.folded, self.form[self.is_word], self.per_sentence(self.is_word).astype(int))
