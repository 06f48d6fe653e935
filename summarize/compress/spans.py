"""A sentence made ready for compression: its fluent words, and their dependency trees."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from asr.language import writing_in
from summarize.language import WORDS, language_for
from summarize.language.base import CLAUSE_ENDS, ParsedSpan
from summarize.language.parser.grammar import Grammar
from summarize.language.treebank import TAGS
from summarize.tokens import TokenTable

MAX_SPAN_WORDS = 70  # words searched together; a longer sentence is taken in parts
COMMAS = frozenset(",;:、—")


def disfluent(words: list[str], fillers: np.ndarray, before: list[str], common: np.ndarray) -> np.ndarray:
    """Fillers, asides such as ", you know,", words broken off, and the first saying of a repeat or a restart."""
    drop = fillers.copy()
    parted = [True, *(bool(set(marks) & {*COMMAS, "-", "."}) for marks in before[1:-1]), True]
    for i, word in enumerate(words):
        if (word in WORDS.ambiguous_fillers and not (parted[i] or parted[i + 1])) or (
            i and words[i - 1] in WORDS.copulas
        ):
            drop[i] &= word not in WORDS.ambiguous_fillers  # "that is okay"
        for aside in WORDS.asides:
            if tuple(words[i : i + len(aside)]) == aside and parted[i] and parted[i + len(aside)]:
                drop[i : i + len(aside)] = True
        broken = before[i + 1][:1] == "-" and i + 1 < len(words) and words[i + 1].startswith(word) and word.isalpha()
        drop[i] |= broken or (word in WORDS.tag_questions and parted[i + 1])
    rest = np.flatnonzero(~drop).tolist()
    for at in range(len(rest)):
        for size in (4, 3, 2, 1):
            first, second = rest[at : at + size], rest[at + size : at + 2 * size]
            said = [words[i] for i in first]
            between = "".join(before[first[0] + 1 : second[0] + 1]) if second else ""
            if second and said == [words[i] for i in second] and not set(between) - {",", "-", "."}:
                plain = size > 1 or (common[first[0]] and said[0] not in WORDS.doubled)
                plain &= not (between and language_for(writing_in("".join(said)).code).echoes_clause_ends)
                drop[first] |= plain and all(
                    len(word) > 1 or not word.isascii() or word in WORDS.one_letter_words for word in said
                )
        # "we take the-- we use the list": a few words broken off by a dash, then begun again
        for dash in (n for n in range(at + 1, min(at + 6, len(rest))) if before[rest[n]] in ("--", "—", "-")):
            drop[rest[at:dash]] |= words[rest[dash]] == words[rest[at]] and parted[rest[at]] and common[rest[dash - 1]]
    return drop & ~drop.all()


def _pieces(words: list[str], before: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ranges of at most `MAX_SPAN_WORDS` words, cut where a clause seems to begin."""
    while end - start > MAX_SPAN_WORDS:
        cut = max(
            range(start + 20, start + MAX_SPAN_WORDS),
            key=lambda i: (2 * bool(before[i]) + (words[i] in WORDS.clause_openers), i),
        )
        yield start, cut
        start = cut
    yield start, end


def _parse(
    grammar: Grammar | None, words: list[str], tags: list[int], before: list[str]
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """With its punctuation, which the parser reads and the result leaves out.

    Without a grammar, all words hang together.
    """
    if grammar is None:
        return np.array([-1] + [0] * (len(words) - 1)), ["fixed"] * len(words), np.zeros((len(words), len(words)))
    marked: list[tuple[str, int]] = []
    places = []
    for word, tag, marks in zip(words, tags, before[1:]):
        places.append(len(marked))
        marked += [(word, tag), *([(marks[0].replace("`", '"'), TAGS.index("PUNCT"))] if marks else [])]
    sentence = grammar.hypernyms.describe(*zip(*marked))
    heads, relations = grammar.parse(sentence)
    number = {place: i for i, place in enumerate(places)} | {-1: -1}

    def word_above(head: int) -> int:
        return number[head] if head in number else word_above(heads[head])

    links = grammar.concatenation(sentence, heads)[np.ix_(places, places)]
    return np.array([word_above(heads[place]) for place in places]), [relations[place] for place in places], links


def parse_sentence(tokens: TokenTable, sentence: int, grammar: Grammar | None) -> Iterator[ParsedSpan]:
    token_ids = np.arange(tokens.offsets[sentence], tokens.offsets[sentence + 1])

    def read(spoken: np.ndarray) -> tuple[list[str], list[str]]:
        edges = pairwise([token_ids[0] - 1, *spoken, token_ids[-1] + 1])
        marks = [
            "".join(tokens.folded[tokens.form[t]] for t in range(a + 1, b) if not tokens.is_word[t]) for a, b in edges
        ]
        return [tokens.folded[form] for form in tokens.form[spoken]], marks

    if not len(spoken := token_ids[tokens.is_word[token_ids]]):
        return
    words, before = read(spoken)
    spoken = spoken[~disfluent(words, tokens.is_filler[spoken], before, tokens.zipf[spoken] >= 5.5)]
    words, before = read(spoken)
    tags = tokens.tags[spoken].tolist()
    language = language_for(tokens.languages[sentence])
    by_clause = language.compresses_by_clause or not grammar
    for start, end in _pieces(words, before, 0, len(words)):
        cuts = [i for i in range(start + 1, end) if by_clause and set(before[i]) & CLAUSE_ENDS]
        heads = list[int]()
        relations = list[str]()
        links = np.zeros((end - start, end - start))
        for a, b in pairwise([start, *cuts, end]):
            own, names, links[a - start : b - start, a - start : b - start] = _parse(
                grammar, words[a:b], tags[a:b], before[a : b + 1]
            )
            heads += np.where(own < 0, -1, own + a - start).tolist()
            relations += names
        names = [TAGS[tag] for tag in tags[start:end]]
        yield ParsedSpan(
            spoken[start:end], words[start:end], names, before[start : end + 1], heads, relations, links, language
        )
