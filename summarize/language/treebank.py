"""Treebanks in CoNLL-U or Sinica format, as dependency trees over our own tokens."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asr.errors import InputError
from asr.language import to_script, writing_in
from summarize.language.lexicon import split

TAGS = tuple("ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split())
# Sinica's tags and semantic roles, by their longest prefix here, in Universal Dependencies' terms.
_SINICA_TAGS = {
    **{"N": "NOUN", "Nb": "PROPN", "Nh": "PRON", "Ne": "DET", "Neu": "NUM", "Ng": "ADP", "V": "VERB", "VH": "ADJ"},
    **{"A": "ADJ", "D": "ADV", "DE": "PART", "Di": "AUX", "DM": "DET", "P": "ADP", "Ca": "CCONJ", "Cb": "SCONJ"},
    **{"T": "PART", "I": "INTJ"},
}
_SINICA_ROLES = {
    **dict.fromkeys(("agent", "experiencer", "causer", "topic"), "nsubj"),
    **dict.fromkeys(("goal", "range", "DUMMY", "head", "theme"), "obj"),
    **dict.fromkeys(("time", "location", "condition", "instrument", "benefactor", "companion"), "obl"),
    **dict.fromkeys(("negation", "manner", "degree", "evaluation", "quantity"), "advmod"),
    **dict.fromkeys(("deontics", "epistemics", "aspect"), "aux"),
    **{"property": "nmod", "possessor": "nmod", "quantifier": "det", "complement": "xcomp", "particle": "discourse"},
    **{"apposition": "appos", "predication": "acl"},
}


class Tree(NamedTuple):
    words: list[str]
    tags: list[str]
    heads: list[int]  # -1 for the root
    relations: list[str]


def lineage(heads: Sequence[int], word: int) -> list[int]:
    """A word, its head, that one's head, and so on up to the root."""
    return [] if word < 0 else [word, *lineage(heads, heads[word])]


def read_treebank(text: str) -> list[Tree]:
    trees = list(_sinica(text) if re.search(r"\(\w*Head:|\|Head:", text[:2000]) else _conllu(text))
    if not trees:
        raise InputError("no trees found; CoNLL-U and Sinica's bracket format are read")
    return trees


def _conllu(text: str) -> Iterator[Tree]:
    rows: list[list[str]] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        fields = line.rstrip().split("\t")
        if not line.strip() and rows:
            heads = [int(row[6]) - 1 for row in rows]
            if not _is_tree(heads):
                raise InputError(f"line {number - 1}: the heads of the sentence that ends here form no tree")
            tags = [row[3] if row[3] in TAGS else "X" for row in rows]
            tree = Tree([to_script(row[1]) for row in rows], tags, heads, [row[7].split(":")[0] for row in rows])
            yield _retokenized(
                tree, ["SpaceAfter=No" in row[9] or not writing_in(row[1]).spaces_between_words for row in rows]
            )
            rows = []
        elif line.strip() and not re.match(r"#|\d+[-.]\d+\t", line):
            if len(fields) < 10 or not fields[6].isdecimal():
                raise InputError(f"line {number}: a CoNLL-U word has ten columns parted by tabs, the seventh its head")
            rows.append(fields)


def _is_tree(heads: list[int]) -> bool:
    reached, level = 0, {-1}
    while level := {i for i, head in enumerate(heads) if head in level}:
        reached += len(level)
    return reached == len(heads)


def _retokenized(tree: Tree, tight: list[bool]) -> Tree:
    """Merge the tree's tokens wherever several lie inside one of ours, such as "well-known"."""
    text = "".join(word + " " * (not joined) for word, joined in zip(tree.words, tight))
    ours = {c.start() + a: c.start() + b for c in re.finditer(r"\S+", text) for a, b in split(c.group())}
    groups: list[list[int]] = []
    at = until = 0
    for i, (word, joined) in enumerate(zip(tree.words, tight)):
        if at + len(word) <= until:
            groups[-1].append(i)
        else:
            groups.append([i])
            until = ours.get(at, 0)
        at += len(word) + (not joined)

    group_of = {i: number for number, group in enumerate(groups) for i in group} | {-1: -1}
    tops = [min(group, key=lambda i: len(lineage(tree.heads, i))) if len(group) > 1 else group[0] for group in groups]
    return Tree(
        ["".join(tree.words[i] for i in group) for group in groups],
        [tree.tags[i] for i in tops],
        [group_of[tree.heads[i]] for i in tops],
        [tree.relations[i] for i in tops],
    )


def _sinica(text: str) -> Iterator[Tree]:
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.search(r"[^\s(]+\(.*\)(?=#|\s*$)", re.sub(r"#[^#]*\([A-Z]+\)\s*$", "", line.strip())):
            tree = Tree([], [], [], [])
            try:
                _sinica_phrase(iter(re.findall(r"[()]|[^()|]+", found.group())[2:]), tree)
            except (StopIteration, IndexError):
                raise InputError(f"line {number}: the brackets of this Sinica tree don't match") from None
            yield tree


def _sinica_phrase(parts: Iterator[str], tree: Tree) -> int:
    """Add the words up to the closing bracket to the tree, and give the place of their head."""
    children: list[tuple[str, int]] = []
    while (part := next(parts)) != ")":
        fields = part.split(":")
        if len(fields) < 3:
            next(parts)
            children.append((fields[0], _sinica_phrase(parts, tree)))
            continue
        children.append((fields[0], len(tree.words)))
        tag = next((_SINICA_TAGS[fields[-2][:n]] for n in (3, 2, 1) if fields[-2][:n] in _SINICA_TAGS), "X")
        for column, value in zip(tree, (to_script(fields[-1]), tag, -1, "root")):
            column.append(value)  # type: ignore[attr-defined]
    head = next((place for role, place in reversed(children) if role == "Head"), children[-1][1])
    for role, place in children:
        if place != head:
            relation = "nsubj" if role == "theme" and place < head else _SINICA_ROLES.get(role.rstrip("12"), "dep")
            tree.heads[place], tree.relations[place] = head, relation
    return head
