"""Building all of a language's tables from a treebank, and measuring their accuracy."""

import random
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from asr.langid import guess_language
from asr.text import is_word
from summarize.language.lexicon import fold
from summarize.language.parser import chart
from summarize.language.parser.grammar import (
    FIRST_HYPERNYM_PAIR_KEY,
    PERCEPTRON_WEIGHT_SCALE,
    RULE_WEIGHT,
    Grammar,
    pair_keys,
)
from summarize.language.parser.hypernyms import Hypernyms, hypernym_tables
from summarize.language.tagger import tag, train_tagger
from summarize.language.treebank import TAGS, Tree
from summarize.language.trigram import count_background
from summarize.models.tables import Tables, pack_strings

MAX_TREE_TOKENS = 100  # longer trees are skipped, since parsing takes cubic time
_EPOCHS = 6
_PERCEPTRON_MARGIN = 30  # in training, the reference head must beat the others by this score
_MAX_PRUNED_WEIGHT = 2  # a stored perceptron weight of at most this magnitude is set to 0
# The counts of a pair of hypernyms are stored if either is high enough:
_MIN_RELATED_COUNT = 2
_MIN_COOCCURRENCE_COUNT = 31


def estimate_rules(trees: Sequence[Tree]) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the PCFG's log probabilities, as the `grow` and `stop` arrays of `chart.best_tree`.

    Each head projects a phrase outwards: XP → XP YP, XP → YP XP, or it stops.
    """
    # [head tag, side, has a child there, child tag]. The extra tag is the root as a head, and stopping as a child.
    counts = np.full((len(TAGS) + 1, 2, 2, len(TAGS) + 1), 0.1)
    for tree in trees:
        tags = [*map(TAGS.index, tree.tags), len(TAGS)]
        for head in range(-1, len(tree.heads)):
            children = [i for i, parent in enumerate(tree.heads) if parent == head]
            left = [i for i in children[::-1] if i < head]
            right = [i for i in children if i > head]
            for side, nearest_first in enumerate((left, right)):
                for number, child in enumerate([*nearest_first, -1]):
                    counts[tags[head], side, min(number, 1), tags[child]] += 1
    rules = np.log(counts / counts.sum(-1, keepdims=True))
    return np.ascontiguousarray(rules[..., :-1]), np.ascontiguousarray(rules[..., -1])


def count_relations(sentences: Sequence[np.ndarray], trees: Sequence[Tree]) -> Tables:
    """The two counts of equation 10, for all pairs of tags and for the frequent pairs of hypernyms."""
    together, related = Counter[int](), Counter[int]()
    for sentence, tree in zip(sentences, trees):
        keys = pair_keys(sentence)
        heads = np.array(tree.heads)
        together.update(keys[:, *np.triu_indices(len(sentence), 1)].ravel().tolist())
        children = np.flatnonzero(heads >= 0)
        related.update(
            keys[:, np.minimum(children, heads[children]), np.maximum(children, heads[children])].ravel().tolist()
        )
    kept = sorted(
        key
        for key in together
        if key < FIRST_HYPERNYM_PAIR_KEY
        or related[key] >= _MIN_RELATED_COUNT
        or together[key] >= _MIN_COOCCURRENCE_COUNT
    )
    return {"relation_counts": np.array([kept, [related[k] for k in kept], [together[k] for k in kept]], np.int64)}


def tag_trees(tables: Tables, trees: Sequence[Tree]) -> list[np.ndarray]:
    """The tagger's predictions for the words of each tree."""
    forms, tokens = np.unique([word for tree in trees for word in tree.words], return_inverse=True)
    lengths = np.array([len(tree.words) for tree in trees])
    return np.split(tag(tables, forms.tolist(), tokens, lengths), np.cumsum(lengths)[:-1])


def _train_attachments(
    sentences: Sequence[np.ndarray], trees: Sequence[Tree], tables: Tables, after_step: Callable[[], None]
) -> Tables:
    """Train two averaged perceptrons: one for heads, with a margin and on top of the PCFG, and one for relations."""
    relations = sorted({relation for tree in trees for relation in tree.relations})
    # Each has two rows: the weights, and the sum of their updates times the step, for averaging.
    attachments, labels = np.zeros((2, 2, chart.HASH_SIZE))
    grow = RULE_WEIGHT * tables["grow"]
    stop = RULE_WEIGHT * tables["stop"]
    step = 0
    examples = list(zip(sentences, trees))
    rng = random.Random(0)
    for _ in range(_EPOCHS):
        for sentence, tree in rng.sample(examples, len(examples)):
            after_step()
            step += 1
            reference_heads = np.array(tree.heads)
            reference_labels = np.array(list(map(relations.index, tree.relations)))
            arcs = chart.attachment_scores(sentence, attachments[0])
            arcs[reference_heads, np.arange(len(reference_heads))] -= _PERCEPTRON_MARGIN
            predicted_heads = chart.best_tree(np.ascontiguousarray(sentence[:, chart.TAG_COLUMN]), arcs, grow, stop)
            chart.update_head_weights(sentence, reference_heads, predicted_heads, step, attachments)
            predicted_labels = chart.predict_relations(sentence, reference_heads, labels[0], len(relations))
            chart.update_relation_weights(sentence, reference_heads, reference_labels, predicted_labels, step, labels)

    def averaged(weights: np.ndarray) -> np.ndarray:
        quantized = np.clip(np.round(PERCEPTRON_WEIGHT_SCALE * (weights[0] - weights[1] / step)), -127, 127)
        return np.where(np.abs(quantized) > _MAX_PRUNED_WEIGHT, quantized, 0).astype(np.int8)

    return {"relations": pack_strings(relations), "attachments": averaged(attachments), "labels": averaged(labels)}


def build_tables(
    trees: Sequence[Tree],
    hypernyms: dict[str, str],
    language: str | None = None,
    after_step: Callable[[], None] = lambda: None,
) -> Tables:
    """Train all that the summarizer needs for a language: tagger, background trigrams, PCFG and relations.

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
    """The percentages of correct tags, heads (UAS), and heads with their relations (LAS).

    The parser is given predicted tags. Punctuation isn't scored.
    """
    grammar = Grammar(tables)
    counts = Counter[str]()
    trees = [tree for tree in trees if len(tree.words) <= MAX_TREE_TOKENS]
    for tree, tags in zip(trees, tag_trees(tables, trees)):
        sentence = grammar.hypernyms.describe([fold(word) for word in tree.words], tags.tolist())
        heads, relations = grammar.parse(sentence)
        pcfg_heads = grammar.parse(sentence, lexical=False)[0]
        for i in (i for i, name in enumerate(tree.tags) if name != "PUNCT"):
            head_correct = heads[i] == tree.heads[i]
            counts.update(
                words=1, tags=int(TAGS[tags[i]] == tree.tags[i]), uas_pcfg_alone=int(pcfg_heads[i] == tree.heads[i])
            )
            counts.update(uas=int(head_correct), las=int(head_correct and relations[i] == tree.relations[i]))
    return {name: round(100 * count / counts["words"], 1) for name, count in counts.items() if name != "words"}
