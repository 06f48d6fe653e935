"""A sentence made ready for compression: its fluent words, and their dependency trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from asr.text import HAN
from summarize.language.parser.grammar import Grammar
from summarize.language.treebank import TAGS
from summarize.tokens import TokenTable

MAX_SPAN_WORDS = 70  # words searched together; a longer sentence is taken in parts
COMMAS = frozenset(",;:、—")
CLAUSE_ENDS = frozenset(",;?!。")
_ASIDES = (
    ("you", "know"),
    ("i", "mean"),
    ("you", "see"),
    ("like",),
    ("well",),
    ("right",),
    ("all", "right"),
    ("好",),
    ("对",),
)
_TAGS_ON = ("对不对", "对吧", "是吧", "好不好", "你知道吗")
_DOUBLED = frozenset("had that very many much far long more really so no bye ha".split())  # said twice on purpose
_JOINERS = frozenset("and but so because which then when if or 那 所以 然后 但是 因为 如果 而且".split())


@dataclass(frozen=True)
class ParsedSpan:
    """Words of one sentence. A head of -1 marks the root of a tree; there may be several."""

    tokens: np.ndarray
    words: list[str]  # folded
    tags: list[str]
    before: list[str]  # the punctuation before each word, and after the last
    heads: list[int]
    relations: list[str]
    concatenation: np.ndarray  # B(a, b) of equation 8
    chinese: bool

    def children(self, head: int) -> list[int]:
        return [i for i, parent in enumerate(self.heads) if parent == head]


def disfluent(words: list[str], fillers: np.ndarray, before: list[str], common: np.ndarray) -> np.ndarray:
    """Fillers, asides such as ", you know,", words broken off, and the first saying of a repeat or a restart."""
    drop = fillers.copy()
    parted = [True, *(bool(set(marks) & {*COMMAS, "-", "."}) for marks in before[1:-1]), True]
    for i, word in enumerate(words):
        if (word in ("okay", "ok", "alright") and not (parted[i] or parted[i + 1])) or (
            i and words[i - 1] in ("is", "'s")
        ):
            drop[i] &= word not in ("okay", "ok", "alright")  # "that is okay"
        for aside in _ASIDES:
            if tuple(words[i : i + len(aside)]) == aside and parted[i] and parted[i + len(aside)]:
                drop[i : i + len(aside)] = True
        broken = before[i + 1][:1] == "-" and i + 1 < len(words) and words[i + 1].startswith(word) and word.isalpha()
        drop[i] |= broken or (word in _TAGS_ON and parted[i + 1])
    rest = np.flatnonzero(~drop).tolist()
    for at in range(len(rest)):
        for size in (4, 3, 2, 1):
            first, second = rest[at : at + size], rest[at + size : at + 2 * size]
            said = [words[i] for i in first]
            between = "".join(before[first[0] + 1 : second[0] + 1]) if second else ""
            if second and said == [words[i] for i in second] and not set(between) - {",", "-", "."}:
                plain = size > 1 or (common[first[0]] and said[0] not in _DOUBLED and said[0] not in "不没试看想说等")
                plain &= not (
                    between and HAN.search("".join(said))
                )  # a Chinese clause often picks up the last one's end
                drop[first] |= plain and all(len(word) > 1 or not word.isascii() or word in "ai" for word in said)
        # "we take the-- we use the list": a few words broken off by a dash, then begun again
        for dash in (n for n in range(at + 1, min(at + 6, len(rest))) if before[rest[n]] in ("--", "—", "-")):
            drop[rest[at:dash]] |= words[rest[dash]] == words[rest[at]] and parted[rest[at]] and common[rest[dash - 1]]
    return drop & ~drop.all()


def _pieces(words: list[str], before: list[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ranges of at most `MAX_SPAN_WORDS` words, cut where a clause seems to begin."""
    while end - start > MAX_SPAN_WORDS:
        cut = max(
            range(start + 20, start + MAX_SPAN_WORDS), key=lambda i: (2 * bool(before[i]) + (words[i] in _JOINERS), i)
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
    chinese = bool(tokens.chinese[sentence])
    for start, end in _pieces(words, before, 0, len(words)):
        # Chinese strings whole clauses together with commas, and its parser is surer of one at a time.
        cuts = [i for i in range(start + 1, end) if (chinese or not grammar) and set(before[i]) & CLAUSE_ENDS]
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
            spoken[start:end], words[start:end], names, before[start : end + 1], heads, relations, links, chinese
        )
