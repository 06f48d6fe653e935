"""A course's words as flat arrays, which every later stage reads."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property

import numpy as np

from asr.langid import guess_language
from asr.language import latin_language, writing_in
from asr.text import NON_SPACE_RUN, count_words, is_word, word_offsets
from asr.transcript import Prosody, Sentence, Transcript
from summarize.arrays import ranges, sentence_positions
from summarize.language import WORDS, language_for, language_of_word, lexicon
from summarize.language.base import Language
from summarize.language.tagger import tag
from summarize.language.treebank import TAGS
from summarize.language.trigram import Trigrams
from summarize.models.features import hashes
from summarize.models.tables import Tables, shipped
from summarize.turns import TurnFeatures, find_turns

MAX_EMBEDDED_TERM_ZIPF = 5.9  # an English word in a Chinese sentence is tagged as a noun if it is rarer than this
TAG_INDEX = {name: number for number, name in enumerate(TAGS)}
# The columns of `TokenTable.recognized`.
RECOGNIZED_COLUMNS: dict[str, int | slice] = {"start": 0, "confidence": 1, "prosody": slice(2, None)}


def tag_set(*names: str) -> np.ndarray:
    """A mask over `TAGS` that is true for these. `tag_set("NOUN")[tokens.tags]` marks the nouns."""
    return np.isin(TAGS, names)


class TokenTable:
    """The tokens of a course, punctuation included. Tokens and sentences are numbered across all its lectures.

    For each token:
        form: its index into `forms` and `folded`.
        lemma: its index into `lemmas`.
        sentence: the index of its sentence.
        begin, end: its character range in that sentence's text.
        tags: its part of speech, as an index into `TAGS`.
        zipf: its Zipf frequency in general language, which is log10 of its uses in a billion words.
        token_words: how many words it counts as: 0 for punctuation and clitics, and one for each Chinese character.
        is_word, is_filler, is_inflected: whether it isn't punctuation, is a filler, and differs from its lemma.

    For each sentence:
        sentences: the transcript's `Sentence`.
        lecture: the index of its lecture.
        languages: its language code.
        sentence_words: its word count.
        offsets: its first token. A last entry holds the number of tokens.

    For each lecture:
        lecture_offsets: its first sentence. A last entry holds the number of sentences.

    Vocabularies:
        forms: the distinct spellings, as written.
        folded: the same list with case, width and script normalized by `lexicon.fold`.
        lemmas: the distinct lemmas.
    """

    def __init__(self, transcripts: Sequence[Transcript], grammars: Mapping[str, Tables] | None = None) -> None:
        """`grammars` has tables that the user trained, by language code. They take the place of the shipped ones."""
        self.sentences: list[Sentence] = [s for transcript in transcripts for s in transcript.sentences]
        sentence_counts = [len(transcript.sentences) for transcript in transcripts]
        self.lecture_offsets = np.cumsum([0, *sentence_counts])
        self.lecture = np.repeat(np.arange(len(sentence_counts)), sentence_counts)
        self._grammars = grammars or {}
        self.forms: list[str] = []
        self.languages: list[str] = []
        self._form_languages: list[str] = []
        self._tokenize(transcripts)
        self._form_rules = list(map(language_of_word, self.forms, self._form_languages))
        self.folded = [lexicon.fold(form) for form in self.forms]
        folded_with_language = list(zip(self.folded, self._form_languages))
        lemma_ids = dict[str, int]()
        lemmas = [lexicon.lemma(*pair) for pair in folded_with_language]
        self.lemma = np.array([lemma_ids.setdefault(lemma, len(lemma_ids)) for lemma in lemmas], int)[self.form]
        self.lemmas = list(lemma_ids)
        self.is_inflected = np.array([word != lemma for word, lemma in zip(self.folded, lemmas)], bool)[self.form]
        self.zipf = np.array([lexicon.zipf(*pair) for pair in folded_with_language])[self.form]
        is_clitic = self.where(lexicon.is_clitic, as_written=True)
        self.token_words = np.array(list(map(count_words, self.forms)), int)[self.form] * ~is_clitic
        self.is_word = self.where(is_word, as_written=True)
        self.is_filler = self.among(WORDS.fillers)
        self.sentence_words = np.array([count_words(sentence.text) for sentence in self.sentences], int)
        self.tags = self._tag()

    def _tokenize(self, transcripts: Sequence[Transcript]) -> None:
        """Split the sentences into tokens. For speed, each distinct chunk (text between spaces) is split only once."""
        chunk_ids: dict[str, dict[str, int]] = {}  # by language, then by text
        form_ids: dict[tuple[str, str], int] = {}  # by spelling and language
        pieces: list[tuple[int, int, int]] = []  # the begin, end and form of each token of each distinct chunk
        piece_offsets = [0]  # for each distinct chunk, its first entry in `pieces`
        chunk_sequence = list[int]()  # the whole course, as chunk ids
        chunk_begins = list[int]()  # where each of those begins in its sentence
        chunk_counts = list[int]()  # for each sentence
        for transcript in transcripts:
            language = latin_language(
                transcript.language or guess_language(" ".join(s.text for s in transcript.sentences))
            )
            known = chunk_ids.setdefault(language, {})
            for sentence in transcript.sentences:
                chunks_before = len(chunk_sequence)
                for match in NON_SPACE_RUN.finditer(sentence.text):
                    if (chunk := match.group()) not in known:
                        known[chunk] = len(piece_offsets) - 1
                        pieces += [
                            (a, b, form_ids.setdefault((chunk[a:b], language), len(form_ids)))
                            for a, b in lexicon.split(chunk)
                        ]
                        piece_offsets.append(len(pieces))
                    chunk_sequence.append(known[chunk])
                    chunk_begins.append(match.start())
                chunk_counts.append(len(chunk_sequence) - chunks_before)
                writing = writing_in(sentence.text)
                self.languages.append(writing.code if writing.embedded_language == language else language)
        self.forms = [form for form, _ in form_ids]
        self._form_languages = [language for _, language in form_ids]
        piece_counts = np.diff(piece_offsets)[chunk_sequence]
        piece_of_token = ranges(np.array(piece_offsets)[chunk_sequence], piece_counts)
        begin, end, self.form = np.array(pieces, int).reshape(-1, 3)[piece_of_token].T.copy()
        shift = np.repeat(np.array(chunk_begins, int), piece_counts)
        self.begin, self.end = begin + shift, end + shift
        self.sentence = np.repeat(np.repeat(np.arange(len(self.sentences)), chunk_counts), piece_counts)
        self.offsets = self.sentence.searchsorted(np.arange(len(self.sentences) + 1))

    def tables(self, language: str) -> Tables | None:
        """A language's tagger, trigram and parser tables: the user's, or else the shipped ones, or else None."""
        return self._grammars.get(language) or (
            shipped(language) if language_for(language).has_shipped_grammar else None
        )

    def _tag(self) -> np.ndarray:
        """Tag each token's part of speech. Without a tagger, common words count as particles and others as nouns."""
        tags = np.where(self.zipf >= lexicon.FUNCTION_WORD_ZIPF, TAG_INDEX["PART"], TAG_INDEX["NOUN"]).astype(np.int8)
        languages = np.array(self.languages, str)
        for language in sorted(set(self.languages)):
            if tables := self.tables(language):
                sentence_mask = languages == language
                token_mask = sentence_mask[self.sentence]
                tags[token_mask] = tag(tables, self.forms, self.form[token_mask], np.diff(self.offsets)[sentence_mask])
        latin = self.where(lambda form: form.isascii() and form[0].isalpha(), as_written=True)
        embedded = latin & self.embeds_latin[self.sentence]  # such words are nearly all terminology
        tags[embedded] = np.where(self.zipf[embedded] >= MAX_EMBEDDED_TERM_ZIPF, TAG_INDEX["X"], TAG_INDEX["NOUN"])
        tags[self.is_filler] = TAG_INDEX["INTJ"]
        tags[~self.is_word] = TAG_INDEX["PUNCT"]
        return tags

    def where(self, test: Callable[[str], object], as_written: bool = False) -> np.ndarray:
        """For each token, whether it passes a test, which is run once for each form: folded, unless `as_written`."""
        return np.array([bool(test(word)) for word in (self.forms if as_written else self.folded)], bool)[self.form]

    def among(self, words: frozenset[str] | set[str]) -> np.ndarray:
        """For each token, whether it is one of these folded words."""
        return self.where(lambda word: word in words)

    def per_sentence(self, values: np.ndarray) -> np.ndarray:
        """For each sentence, the sum of its tokens' values."""
        return np.bincount(self.sentence, values, len(self.sentences))

    def lecture_mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each sentence, the weighted mean of `values` over all the sentences of its lecture."""
        return (np.bincount(self.lecture, values * weights) / np.bincount(self.lecture, weights).clip(1))[self.lecture]

    def surface(self, first: int, last: int) -> str:
        """The text from token `first` to token `last` inclusive, as written. Both must be in one sentence."""
        return self.sentences[self.sentence[first]].text[self.begin[first] : self.end[last]]

    def by_word(self, rule: Callable[[Language, str], object]) -> np.ndarray:
        """For each token, `rule(the word's language, the folded word)`."""
        return np.array(list(map(rule, self._form_rules, self.folded)))[self.form]

    def by_sentence(self, rule: Callable[[Language], object]) -> np.ndarray:
        """For each sentence, `rule(the sentence's language)`."""
        results = {code: rule(language_for(code)) for code in set(self.languages)}
        return np.array([results[code] for code in self.languages])

    def in_language(self, code: str) -> np.ndarray:
        """For each sentence, whether it is in this language."""
        return self._language_array == code

    def cue_hashes(self, min_zipf: float, tokens: slice = slice(None)) -> np.ndarray:
        """A hash of each token. A word rarer than `min_zipf` is its part of speech, so no model learns subjects."""
        is_cue = (self.zipf[tokens] >= min_zipf) | ~self.is_word[tokens]
        return np.where(is_cue, self._form_hashes[self.form[tokens]], self.tags[tokens])

    @cached_property
    def _form_hashes(self) -> np.ndarray:
        return hashes(self.folded)

    @cached_property
    def _language_array(self) -> np.ndarray:
        return np.array(self.languages)

    @cached_property
    def english_words(self) -> np.ndarray:
        """For each sentence, about how many English words would say as much."""
        return self.sentence_words * self.by_sentence(lambda language: language.english_words_per_word)

    @cached_property
    def embeds_latin(self) -> np.ndarray:
        """For each sentence, whether any words in Latin script would be code-switched, as English is in Chinese."""
        return self.by_sentence(lambda language: language.writing.embedded_language is not None).astype(bool)

    @cached_property
    def is_uncommon(self) -> np.ndarray:
        """For each token, whether it is rare enough to be a content word."""
        return self.zipf < self.by_word(lambda language, _: language.max_content_zipf)

    @cached_property
    def is_content(self) -> np.ndarray:
        """For each token, whether it is a content word: a noun, verb or adjective that isn't common, short or vague."""
        long_enough = self.end - self.begin >= self.by_word(lambda language, _: language.min_content_characters)
        informative = self.is_uncommon & long_enough
        return tag_set("NOUN", "PROPN", "VERB", "ADJ")[self.tags] & informative & ~self.among(WORDS.vague)

    @cached_property
    def turns(self) -> TurnFeatures:
        """For each sentence, the features of its speaker turn."""
        return find_turns(self.sentences, self.sentence_words, self.lecture)

    @cached_property
    def times(self) -> np.ndarray:
        """For each token, its time in seconds: its word's start, or else interpolated in its sentence, or else NaN."""
        sentence_rows = np.array([(s.start, s.end, len(s.text)) for s in self.sentences], float)
        start, end, characters = sentence_rows[self.sentence].T
        word_start = self.recognized[:, RECOGNIZED_COLUMNS["start"]]
        return np.where(np.isnan(word_start), start + (end - start) * self.begin / characters, word_start)

    @cached_property
    def recognized(self) -> np.ndarray:
        """[tokens, `RECOGNIZED_COLUMNS`]: the start, confidence and `Prosody` of each token's word; NaN if unknown."""
        words = [word for sentence in self.sentences for word in sentence.words]
        table = np.full((len(words) + 1, 2 + len(Prosody._fields)), np.nan)  # the last row is for tokens with no `Word`
        table[:-1, RECOGNIZED_COLUMNS["start"]] = np.array([word.start for word in words], float)
        table[:-1, RECOGNIZED_COLUMNS["confidence"]] = np.array([word.confidence for word in words], float)
        if measured := [i for i, word in enumerate(words) if word.prosody]:
            table[measured, RECOGNIZED_COLUMNS["prosody"]] = np.array([words[i].prosody for i in measured], float)
        word_counts = np.array([len(sentence.words) for sentence in self.sentences], int)
        word_begins = np.array(
            [begin for s in self.sentences for begin in word_offsets(s.text, [word.text for word in s.words])], int
        )
        # Match tokens to words by their character positions in all the sentences' texts joined together.
        shift = sentence_positions([sentence.text for sentence in self.sentences])[:-1]
        word_positions = word_begins + np.repeat(shift, word_counts)
        word_of_token = word_positions.searchsorted(self.begin + shift[self.sentence], "right") - 1
        first_word = (np.cumsum(word_counts) - word_counts)[self.sentence]
        return table[np.where(word_counts[self.sentence], word_of_token.clip(first_word), -1)]

    def without(self, field: str) -> "TokenTable":
        """Return a copy in which the words' "confidence" or "prosody" is unknown, for ablation studies."""
        other = copy(self)
        other.recognized = self.recognized.copy()
        other.recognized[:, RECOGNIZED_COLUMNS[field]] = np.nan
        with suppress(AttributeError):  # it may not be cached yet
            del other.confidence
        return other

    @cached_property
    def confidence(self) -> np.ndarray:
        """For each token, the recognizer's confidence in its word; 1 if unknown."""
        return np.nan_to_num(self.recognized[:, RECOGNIZED_COLUMNS["confidence"]], nan=1.0)

    @cached_property
    def trigrams(self) -> Trigrams:
        """A trigram model of the course's words, on top of its languages' background counts."""
        backgrounds = filter(None, map(self.tables, sorted(set(self.languages))))
        return Trigrams(backgrounds, self.folded, self.form[self.is_word], self.per_sentence(self.is_word).astype(int))
