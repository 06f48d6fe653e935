"""Preparing a sentence for compression: removing its disfluencies, and parsing the rest."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asr.language import writing_in
from summarize.language import WORDS, language_for
from summarize.language.base import CLAUSE_ENDS, ParsedSpan
from summarize.language.parser.grammar import Grammar
from summarize.language.treebank import TAGS
from summarize.tokens import TokenTable

MAX_SPAN_WORDS = 70  # the most that are searched together; a longer sentence is cut into several spans
PAUSE_MARKS = frozenset(",;:、—")
_MIN_WORDS_BEFORE_CUT = 20
_MAX_REPEAT_WORDS = 4
_MAX_FALSE_START_WORDS = 5
_MIN_STUTTER_ZIPF = 5.5  # only a word this common is taken for a stutter when doubled, or for a false start's last word


class _DependencyParse(NamedTuple):
    """The parse of a run of words. The fields are as in `ParsedSpan`."""

    heads: np.ndarray
    relations: list[str]
    concatenation: np.ndarray


def find_disfluencies(
    words: list[str], is_filler: np.ndarray, marks_before: list[str], is_common: np.ndarray
) -> np.ndarray:
    """For each word, whether it is disfluent. If all of them are, none is marked.

    Disfluent are fillers, asides such as ", you know,", word fragments, the first copy of a repeat, and false starts.
    """
    drop = is_filler.copy()
    break_before = [True, *(bool(set(marks) & {*PAUSE_MARKS, "-", "."}) for marks in marks_before[1:-1]), True]
    for i, word in enumerate(words):
        if word in WORDS.ambiguous_fillers:
            mid_clause = not (break_before[i] or break_before[i + 1])
            if mid_clause or (i and words[i - 1] in WORDS.copulas):
                drop[i] = False  # an ordinary word, as in "that is okay"
        for aside in WORDS.asides:
            if tuple(words[i : i + len(aside)]) == aside and break_before[i] and break_before[i + len(aside)]:
                drop[i : i + len(aside)] = True
        is_fragment = (  # "rec- recursion"
            marks_before[i + 1][:1] == "-" and i + 1 < len(words) and words[i + 1].startswith(word) and word.isalpha()
        )
        drop[i] |= is_fragment or (word in WORDS.tag_questions and break_before[i + 1])
    rest = np.flatnonzero(~drop).tolist()
    for at in range(len(rest)):
        for size in range(_MAX_REPEAT_WORDS, 0, -1):
            first, second = rest[at : at + size], rest[at + size : at + 2 * size]
            phrase = [words[i] for i in first]
            marks_between = "".join(marks_before[first[0] + 1 : second[0] + 1]) if second else ""
            if second and phrase == [words[i] for i in second] and not set(marks_between) - {",", "-", "."}:
                is_stutter = size > 1 or (is_common[first[0]] and phrase[0] not in WORDS.doubled)
                is_stutter &= not (marks_between and language_for(writing_in("".join(phrase)).code).echoes_clause_ends)
                has_formula_letter = any(
                    len(word) == 1 and word.isascii() and word not in WORDS.one_letter_words for word in phrase
                )
                drop[first] |= is_stutter and not has_formula_letter
        # A false start ends in a dash, after which its first word is repeated: "we take the-- we use the list".
        for restart in range(at + 1, min(at + _MAX_FALSE_START_WORDS + 1, len(rest))):
            if marks_before[rest[restart]] in ("--", "—", "-"):
                same_start = words[rest[restart]] == words[rest[at]]
                drop[rest[at:restart]] |= same_start and break_before[rest[at]] and is_common[rest[restart - 1]]
    return drop & ~drop.all()


def _span_ranges(words: list[str], marks_before: list[str]) -> Iterator[tuple[int, int]]:
    """Ranges of at most `MAX_SPAN_WORDS` words. Cuts favour punctuation, then clause openers, then late positions."""
    start = 0
    while len(words) - start > MAX_SPAN_WORDS:
        cut = max(
            range(start + _MIN_WORDS_BEFORE_CUT, start + MAX_SPAN_WORDS),
            key=lambda i: (2 * bool(marks_before[i]) + (words[i] in WORDS.clause_openers), i),
        )
        yield start, cut
        start = cut
    yield start, len(words)


def _parse(grammar: Grammar | None, words: list[str], tags: list[int], marks_before: list[str]) -> _DependencyParse:
    """Parse a run of words. The parser is given their punctuation too, but the result covers only the words.

    Without a grammar, every word is a required child of the first, so the run is kept or deleted as a whole.
    """
    count = len(words)
    if grammar is None:
        return _DependencyParse(np.array([-1] + [0] * (count - 1)), ["fixed"] * count, np.zeros((count, count)))
    punctuated: list[tuple[str, int]] = []  # (token, tag)
    positions = []  # of the words in `punctuated`
    for word, tag, marks_after in zip(words, tags, marks_before[1:]):
        positions.append(len(punctuated))
        punctuated.append((word, tag))
        if marks_after:
            punctuated.append((marks_after[0].replace("`", '"'), TAGS.index("PUNCT")))
    sentence = grammar.hypernyms.describe(*zip(*punctuated))
    heads, relations = grammar.parse(sentence)
    word_at = {position: i for i, position in enumerate(positions)} | {-1: -1}

    def head_word(head: int) -> int:
        """The index in `words` of a head, or of its nearest ancestor that is a word if it is punctuation."""
        return word_at[head] if head in word_at else head_word(heads[head])

    return _DependencyParse(
        np.array([head_word(heads[position]) for position in positions]),
        [relations[position] for position in positions],
        grammar.concatenation(sentence, heads)[np.ix_(positions, positions)],
    )


def _words_and_marks(tokens: TokenTable, sentence: int, word_ids: np.ndarray) -> tuple[list[str], list[str]]:
    """These words of a sentence, folded, and the punctuation before each and after the last."""
    edges = pairwise([tokens.offsets[sentence] - 1, *word_ids, tokens.offsets[sentence + 1]])
    marks = ["".join(tokens.folded[tokens.form[t]] for t in range(a + 1, b) if not tokens.is_word[t]) for a, b in edges]
    return [tokens.folded[form] for form in tokens.form[word_ids]], marks


def fluent_word_ids(tokens: TokenTable, sentence: int) -> np.ndarray:
    """The token ids of a sentence's words, without its disfluencies."""
    token_ids = np.arange(tokens.offsets[sentence], tokens.offsets[sentence + 1])
    if not len(word_ids := token_ids[tokens.is_word[token_ids]]):
        return word_ids
    words, marks_before = _words_and_marks(tokens, sentence, word_ids)
    is_common = tokens.zipf[word_ids] >= _MIN_STUTTER_ZIPF
    return word_ids[~find_disfluencies(words, tokens.is_filler[word_ids], marks_before, is_common)]


def parse_sentence(tokens: TokenTable, sentence: int, grammar: Grammar | None) -> Iterator[ParsedSpan]:
    """Remove a sentence's disfluencies and parse the rest. A long sentence gives several spans, an empty one none."""
    if not len(word_ids := fluent_word_ids(tokens, sentence)):
        return
    words, marks_before = _words_and_marks(tokens, sentence, word_ids)
    tags = tokens.tags[word_ids].tolist()
    language = language_for(tokens.languages[sentence])
    by_clause = language.compresses_by_clause or not grammar
    for start, end in _span_ranges(words, marks_before):
        clause_starts = [i for i in range(start + 1, end) if by_clause and set(marks_before[i]) & CLAUSE_ENDS]
        heads: list[int] = []
        relations: list[str] = []
        concatenation = np.zeros((end - start, end - start))
        for a, b in pairwise([start, *clause_starts, end]):
            parse = _parse(grammar, words[a:b], tags[a:b], marks_before[a : b + 1])
            heads += np.where(parse.heads < 0, -1, parse.heads + a - start).tolist()
            relations += parse.relations
            concatenation[a - start : b - start, a - start : b - start] = parse.concatenation
        yield ParsedSpan(
            token_ids=word_ids[start:end],
            words=words[start:end],
            tags=[TAGS[tag] for tag in tags[start:end]],
            marks_before=marks_before[start : end + 1],
            heads=heads,
            relations=relations,
            concatenation=concatenation,
            language=language,
        )
