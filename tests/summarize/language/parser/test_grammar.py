import itertools

import numpy as np
import pytest

from asr.errors import InputError
from summarize.language.parser import chart
from summarize.language.parser.grammar import Grammar
from summarize.language.training import count_relations, estimate_rules
from summarize.language.treebank import TAGS, Tree, read_treebank
from summarize.models.tables import SHIPPED_FOLDER, shipped


def is_projective_tree(heads):
    def ancestors(word):
        """The word and those above it, or None if they form a cycle."""
        seen = []
        while word >= 0 and word not in seen:
            seen.append(word)
            word = heads[word]
        return seen if word < 0 else None

    if heads.count(-1) != 1 or not all(map(ancestors, range(len(heads)))):
        return False
    return all(h in ancestors(k) for c, h in enumerate(heads) if h >= 0 for k in range(min(c, h), max(c, h)))


@pytest.mark.parametrize("seed", range(10))
def test_the_chart_finds_the_tree_that_brute_force_finds(seed):
    rng = np.random.default_rng(seed)
    tags = rng.integers(3, size=5)
    arcs = rng.normal(size=(6, 5))
    grow = rng.normal(size=(4, 2, 2, 3))
    stop = rng.normal(size=(4, 2, 2))

    def score(heads):
        total = sum(arcs[h, c] for c, h in enumerate(heads)) + grow[-1, 1, 0, tags[heads.index(-1)]]
        for head, side in itertools.product(range(5), (0, 1)):
            children = [c for c in (range(head + 1, 5) if side else range(head - 1, -1, -1)) if heads[c] == head]
            total += sum(grow[tags[head], side, min(n, 1), tags[c]] for n, c in enumerate(children))
            total += stop[tags[head], side, min(len(children), 1)]
        return total

    assert tuple(chart.best_tree(tags, arcs, grow, stop)) == max(
        filter(is_projective_tree, itertools.product(range(-1, 5), repeat=5)), key=score
    )


def test_the_shipped_grammar_parses_a_plain_sentence_and_is_small():
    grammar = Grammar(shipped("en"))
    tags = [TAGS.index(tag) for tag in ("DET", "NOUN", "VERB", "DET", "ADJ", "NOUN")]
    heads, relations = grammar.parse(
        grammar.hypernyms.describe(["the", "function", "returns", "a", "new", "list"], tags)
    )
    assert (heads.tolist(), relations) == ([1, 2, -1, 5, 5, 2], ["det", "nsubj", "root", "det", "amod", "obj"])
    assert (
        grammar.hypernyms.of("dogs", "NOUN")
        == grammar.hypernyms.of("cat", "NOUN")
        != grammar.hypernyms.of("table", "NOUN")
    )
    assert sum(path.stat().st_size for path in SHIPPED_FOLDER.iterdir()) < 8_000_000


def test_rules_and_equation_10_are_relative_counts():
    noun_under_verb, noun_under_adverb = (
        Tree(["a", "b", "c"], ["NOUN", "VERB", "ADV"], heads, ["x"] * 3) for heads in ([1, -1, 1], [2, -1, 1])
    )
    trees = [noun_under_verb] * 300 + [noun_under_adverb] * 100
    grow, stop = estimate_rules(trees)
    assert np.exp(grow[TAGS.index("VERB"), 0, 0, TAGS.index("NOUN")]) == pytest.approx(0.75, abs=0.01)
    assert np.exp(grow).sum(-1) + np.exp(stop) == pytest.approx(1)
    sentence = np.array([[7, 1, 11, 0], [15, 2, 12, 0], [2, 3, 13, 0]])
    probs = Grammar(shipped("en") | count_relations([sentence] * 400, trees)).relation_probability(sentence)
    assert probs[[0, 0, 1], [1, 2, 2]] == pytest.approx([0.75, 0.25, 1], abs=0.01)


def test_sinica_brackets_become_dependencies():
    [tree] = read_treebank(
        "#1:1.[1] S(agent:NP(Head:Nhaa:他們)|Head:VC2:參觀|goal:NP(property:VH11:舊|Head:Ncb:車站))#。(PERIODCATEGORY)"
    )
    assert tree == Tree(
        ["他们", "参观", "旧", "车站"], ["PRON", "VERB", "ADJ", "NOUN"], [1, -1, 3, 1], ["nsubj", "root", "nmod", "obj"]
    )


def test_conllu_tokens_are_merged_as_the_lexicon_splits_and_errors_name_their_line():
    rows = [
        ("well", "ADV", 3, "SpaceAfter=No"),
        ("-", "PUNCT", 3, "SpaceAfter=No"),
        ("known", "ADJ", 4, "_"),
        ("fact", "NOUN", 0, "_"),
    ]
    text = "".join(
        f"{n}\t{word}\t_\t{tag}\t_\t_\t{head}\tdep\t_\t{misc}\n" for n, (word, tag, head, misc) in enumerate(rows, 1)
    )
    assert read_treebank(text)[0][:3] == (["well-known", "fact"], ["ADJ", "NOUN"], [1, -1])
    with pytest.raises(InputError, match="line 4"):
        read_treebank(text.replace("\t0\t", "\t3\t"))
