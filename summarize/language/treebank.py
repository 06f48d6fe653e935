"""Reading treebanks in CoNLL-U or Sinica format, as dependency trees over the tokens of `lexicon.split`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asr.errors import InputError
from asr.language import to_script, writing_in
from summarize.language.lexicon import split

TAGS = tuple("ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split())
_FORMAT_SAMPLE_CHARACTERS = 2000  # how much of a file is examined to tell its format
# Sinica's tags and semantic roles, mapped to Universal Dependencies. A tag is looked up by its longest listed prefix.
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
    """A sentence's dependency tree, with an entry for each word."""

    words: list[str]
    tags: list[str]
    heads: list[int]  # -1 for the root
    relations: list[str]


def path_to_root(heads: Sequence[int], word: int) -> list[int]:
    """A word, its head, that one's head, and so on up to the root."""
    return [] if word < 0 else [word, *path_to_root(heads, heads[word])]


def read_treebank(text: str) -> list[Tree]:
    """Parse a treebank in either format, which is detected from its first lines."""
    is_sinica = re.search(r"\(\w*Head:|\|Head:", text[:_FORMAT_SAMPLE_CHARACTERS])
    trees = list(_read_sinica(text) if is_sinica else _read_conllu(text))
    if not trees:
        raise InputError("no trees found; CoNLL-U and Sinica's bracket format are read")
    return trees


def _read_conllu(text: str) -> Iterator[Tree]:
    rows: list[list[str]] = []  # the columns used are 1 FORM, 3 UPOS, 6 HEAD, 7 DEPREL and 9 MISC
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
    """Whether every word can be reached from a root, so that there is no cycle or dangling head."""
    reached = 0
    level = {-1}
    while level := {i for i, head in enumerate(heads) if head in level}:
        reached += len(level)
    return reached == len(heads)


def _retokenized(tree: Tree, no_space_after: list[bool]) -> Tree:
    """Merge the treebank's tokens wherever `lexicon.split` takes several as one, such as "well-known"."""
    text = "".join(word + " " * (not joined) for word, joined in zip(tree.words, no_space_after))
    token_end_at = {c.start() + a: c.start() + b for c in re.finditer(r"\S+", text) for a, b in split(c.group())}
    groups: list[list[int]] = []
    offset = group_end = 0
    for i, (word, joined) in enumerate(zip(tree.words, no_space_after)):
        if offset + len(word) <= group_end:
            groups[-1].append(i)
        else:
            groups.append([i])
            group_end = token_end_at.get(offset, 0)
        offset += len(word) + (not joined)

    group_of = {i: number for number, group in enumerate(groups) for i in group} | {-1: -1}
    # A merged token takes the tag, head and relation of its part that is nearest the root.
    tops = [
        min(group, key=lambda i: len(path_to_root(tree.heads, i))) if len(group) > 1 else group[0] for group in groups
    ]
    return Tree(
        ["".join(tree.words[i] for i in group) for group in groups],
        [tree.tags[i] for i in tops],
        [group_of[tree.heads[i]] for i in tops],
        [tree.relations[i] for i in tops],
    )


def _read_sinica(text: str) -> Iterator[Tree]:
    for number, line in enumerate(text.splitlines(), 1):
        if brackets := re.search(r"[^\s(]+\(.*\)(?=#|\s*$)", re.sub(r"#[^#]*\([A-Z]+\)\s*$", "", line.strip())):
            tree = Tree([], [], [], [])
            try:
                _read_sinica_phrase(iter(re.findall(r"[()]|[^()|]+", brackets.group())[2:]), tree)
            except (StopIteration, IndexError):
                raise InputError(f"line {number}: the brackets of this Sinica tree don't match") from None
            yield tree


def _read_sinica_phrase(parts: Iterator[str], tree: Tree) -> int:
    """Add the words up to the closing bracket to the tree, and return the position of their head."""
    children: list[tuple[str, int]] = []  # (semantic role, position of the child's head word)
    while (part := next(parts)) != ")":
        fields = part.split(":")
        if len(fields) < 3:  # a nested phrase is "role:category", and a word is "role:tag:word"
            next(parts)  # its opening bracket
            children.append((fields[0], _read_sinica_phrase(parts, tree)))
            continue
        children.append((fields[0], len(tree.words)))
        tag = next((_SINICA_TAGS[fields[-2][:n]] for n in (3, 2, 1) if fields[-2][:n] in _SINICA_TAGS), "X")
        for column, value in zip(tree, (to_script(fields[-1]), tag, -1, "root")):
            column.append(value)  # type: ignore[attr-defined]
    head = next((position for role, position in reversed(children) if role == "Head"), children[-1][1])
    for role, position in children:
        if position != head:
            relation = "nsubj" if role == "theme" and position < head else _SINICA_ROLES.get(role.rstrip("12"), "dep")
            tree.heads[position], tree.relations[position] = head, relation
    return head
