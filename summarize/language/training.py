"""Building all of a language's tables from a treebank, and measuring them."""

import random
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from asr.text import guess_language, is_word
from summarize.language.lexicon import fold
from summarize.language.parser import chart
from summarize.language.parser.grammar import RULE_WEIGHT, Grammar, pair_keys
from summarize.language.parser.hypernyms import Hypernyms, hypernym_tables
from summarize.language.tagger import tag, train_tagger
from summarize.language.treebank import TAGS, Tree
from summarize.language.trigram import count_background
from summarize.models.tables import Tables, pack_strings

MAX_TREE_TOKENS = 100  # tokens parsed together; the chart is cubic
_EPOCHS = 6


def estimate_rules(trees: Sequence[Tree]) -> tuple[np.ndarray, np.ndarray]:
    """The PCFG. Each head projects a phrase outwards: XP → XP YP, XP → YP XP, or it stops. The last tag is the root."""
    counts = np.full((len(TAGS) + 1, 2, 2, len(TAGS) + 1), 0.1)
    for tree in trees:
        tags = [*map(TAGS.index, tree.tags), len(TAGS)]
        for head in range(-1, len(tree.heads)):
            children = [i for i, parent in enumerate(tree.heads) if parent == head]
            for side, own in enumerate(([i for i in children[::-1] if i < head], [i for i in children if i > head])):
                for number, child in enumerate([*own, -1]):
                    counts[tags[head], side, min(number, 1), tags[child]] += 1
    rules = np.log(counts / counts.sum(-1, keepdims=True))
    return np.ascontiguousarray(rules[..., :-1]), np.ascontiguousarray(rules[..., -1])


def count_relations(sentences: Sequence[np.ndarray], trees: Sequence[Tree]) -> Tables:
    """The two counts of equation 10, for the pairs that were related at least twice."""
    together, related = Counter[int](), Counter[int]()
    for sentence, tree in zip(sentences, trees):
        keys, heads = pair_keys(sentence), np.array(tree.heads)
        together.update(keys[:, *np.triu_indices(len(sentence), 1)].ravel().tolist())
        children = np.flatnonzero(heads >= 0)
        related.update(
            keys[:, np.minimum(children, heads[children]), np.maximum(children, heads[children])].ravel().tolist()
        )
    kept = sorted(key for key in together if key < 1024 or related[key] > 1 or together[key] > 30)
    return {"relation_counts": np.array([kept, [related[k] for k in kept], [together[k] for k in kept]], np.int64)}


def tag_trees(tables: Tables, trees: Sequence[Tree]) -> list[np.ndarray]:
    forms, tokens = np.unique([word for tree in trees for word in tree.words], return_inverse=True)
    lengths = np.array([len(tree.words) for tree in trees])
    return np.split(tag(tables, forms.tolist(), tokens, lengths), np.cumsum(lengths)[:-1])


def _train_attachments(
    sentences: Sequence[np.ndarray], trees: Sequence[Tree], tables: Tables, after_step: Callable[[], None]
) -> Tables:
    """Averaged perceptrons with a margin, for heads on top of the PCFG and for the relations' names."""
    relations = sorted({relation for tree in trees for relation in tree.relations})
    attachments, labels = np.zeros((2, 2, chart.HASH_SIZE))
    grow = RULE_WEIGHT * tables["grow"]
    stop = RULE_WEIGHT * tables["stop"]
    step = 0
    examples, shuffler = list(zip(sentences, trees)), random.Random(0)
    for _ in range(_EPOCHS):
        for sentence, tree in shuffler.sample(examples, len(examples)):
            after_step()
            step += 1
            heads = np.array(tree.heads)
            names = np.array(list(map(relations.index, tree.relations)))
            arcs = chart.attachment_scores(sentence, attachments[0])
            arcs[heads, np.arange(len(heads))] -= 30
            found = chart.best_tree(np.ascontiguousarray(sentence[:, chart.TAG_COLUMN]), arcs, grow, stop)
            chart.correct_heads(sentence, heads, found, step, attachments)
            chart.correct_labels(
                sentence, heads, names, chart.label(sentence, heads, labels[0], len(relations)), step, labels
            )

    def averaged(weights: np.ndarray) -> np.ndarray:
        quarters = np.clip(np.round(4 * (weights[0] - weights[1] / step)), -127, 127)
        return np.where(np.abs(quarters) > 2, quarters, 0).astype(np.int8)

    return {"relations": pack_strings(relations), "attachments": averaged(attachments), "labels": averaged(labels)}


def build_tables(
    trees: Sequence[Tree],
    hypernyms: dict[str, str],
    language: str | None = None,
    after_step: Callable[[], None] = lambda: None,
) -> Tables:
    """Everything that the summarizer needs for a language: tagger, trigram background, PCFG and relations.

    `after_step` is called often, and may raise to stop the work.
    """
    trees = [tree for tree in trees if len(tree.words) <= MAX_TREE_TOKENS]
    language = language or guess_language(" ".join(word for tree in trees for word in tree.words))
    folded = [[fold(word) for word in tree.words] for tree in trees]
    tables = train_tagger(trees) | hypernym_tables(hypernyms) | {"language": pack_strings([language])}
    tables |= count_background([[word for word in words if is_word(word)] for words in folded])
    tables["grow"], tables["stop"] = estimate_rules(trees)
    describe = Hypernyms(tables, language).describe
    sentences = [describe(words, list(map(TAGS.index, tree.tags))) for words, tree in zip(folded, trees)]
    return tables | count_relations(sentences, trees) | _train_attachments(sentences, trees, tables, after_step)


def accuracy(tables: Tables, trees: Sequence[Tree]) -> dict[str, float]:
    """Percentages of right tags, heads (UAS) and heads with relations (LAS), from our own tags, without punctuation."""
    grammar, right = Grammar(tables), Counter[str]()
    trees = [tree for tree in trees if len(tree.words) <= MAX_TREE_TOKENS]
    for tree, tags in zip(trees, tag_trees(tables, trees)):
        sentence = grammar.hypernyms.describe([fold(word) for word in tree.words], tags.tolist())
        heads, relations = grammar.parse(sentence)
        plain = grammar.parse(sentence, lexical=False)[0]
        for i in (i for i, name in enumerate(tree.tags) if name != "PUNCT"):
            attached = heads[i] == tree.heads[i]
            right.update(
                words=1, tags=int(TAGS[tags[i]] == tree.tags[i]), uas_pcfg_alone=int(plain[i] == tree.heads[i])
            )
            right.update(uas=int(attached), las=int(attached and relations[i] == tree.relations[i]))
    return {name: round(100 * count / right["words"], 1) for name, count in right.items() if name != "words"}
