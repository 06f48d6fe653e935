"""The features of the keeping model, which gives the probability that a person shortening a sentence keeps a word."""

import numpy as np

from summarize.compress.guards import Guards, is_number
from summarize.language.base import ParsedSpan
from summarize.language.treebank import path_to_root
from summarize.models.features import CueWords, Features, bucket, hashes
from summarize.tokens import TokenTable

_FEATURE_RELATIONS = (
    "nsubj obj obl nmod amod advmod advcl acl appos conj cc compound flat parataxis discourse ccomp xcomp root".split()
)
_MIN_LEXICALIZED_ZIPF = 4.3  # among the cue words, a rarer word is replaced by its tag


def keeping_features(
    tokens: TokenTable, span: ParsedSpan, guards: Guards, lemma_counts: np.ndarray
) -> tuple[Features, CueWords]:
    """For each word, features of the word itself and of the smallest and largest deletable subtrees that hold it.

    `lemma_counts` has how often each word's lemma occurs in the course.
    """
    count = len(span.words)
    heads = np.array(guards.heads)
    positions = np.arange(count)
    in_subtree = np.zeros((count, count), bool)  # [word, node]: whether the node is the word or an ancestor of it
    for position in range(count):
        in_subtree[position, path_to_root(guards.heads, position)] = True
    subtree_size = in_subtree.sum(0)
    subtree_first = in_subtree.argmax(0)
    subtree_last = count - 1 - in_subtree[::-1].argmax(0)
    depth = in_subtree.sum(1)
    root = (in_subtree * subtree_size).argmax(1)
    deletable = in_subtree & guards.optional & (heads >= 0)
    # The top nodes of the smallest and the largest deletable subtree around each word, or its root if there is none.
    inner = np.where(deletable.any(1), np.where(deletable, depth, -1).argmax(1), root)
    outer = np.where(deletable.any(1), np.where(deletable, subtree_size, -1).argmax(1), root)
    relations = np.array([relation if head >= 0 else "root" for relation, head in zip(span.relations, heads)])

    pause_before = np.array([bool(set(marks) & set(",;:-—(")) for marks in span.marks_before])
    segment = np.cumsum(pause_before[:-1])  # a segment is a run of words between such marks
    bracket_depth = np.cumsum([sum(map(m.count, "([")) - sum(map(m.count, ")]")) for m in span.marks_before[:-1]])
    quote_count = np.cumsum([sum(map(m.count, ('"', "``", "''", "“", "”"))) for m in span.marks_before[:-1]])
    zipf = tokens.zipf[span.token_ids]
    rarity = (6.5 - zipf).clip(0)

    # The fitted weights are stored under these names, so changing a name requires a refit.
    features: Features = {
        "length": np.full(count, np.log(count)),
        "place": positions / count,
        "from_start": np.log1p(positions),
        "to_end": np.log(count - positions),
        "depth": np.log(depth),
        "spare_depth": deletable.sum(1),
        "zipf": zipf,
        "uses": np.log(lemma_counts) * rarity,
        "bracketed": bracket_depth > 0,
        "quoted": quote_count % 2,
        "number": np.array(list(map(is_number, span.words, span.tags))),
        "segment_size": np.log(np.bincount(segment)[segment]),
        "segment_has_root": segment == segment[root],
        "trees": np.full(count, np.log((heads < 0).sum())),
        "tree_share": subtree_size[root] / count,
        "first_tree": subtree_first[root] == 0,
        **{tag: np.array(span.tags) == tag for tag in ("NOUN", "PROPN", "VERB", "ADJ", "ADV", "CCONJ", "PRON")},
    }
    # Stored names too: "own_size" and the like describe the subtree that the word itself heads.
    for prefix, node in (("own", positions), ("inner", inner), ("outer", outer)):
        features |= {f"{prefix}_{relation}": relations[node] == relation for relation in _FEATURE_RELATIONS}
        features |= {
            f"{prefix}_size": np.log(subtree_size[node]),
            f"{prefix}_rarity": (rarity @ in_subtree / subtree_size)[node],
            f"{prefix}_opens": subtree_first[node] == 0,
            f"{prefix}_closes": subtree_last[node] == count - 1,
            f"{prefix}_left": node < heads[node],
            f"{prefix}_comma_before": pause_before[subtree_first[node]],
            f"{prefix}_comma_after": pause_before[subtree_last[node] + 1],
            f"{prefix}_distance": np.log1p(np.abs(node - heads[node]) * (heads[node] >= 0)),
        }

    word_hash = hashes(w if z >= _MIN_LEXICALIZED_ZIPF else tag for w, z, tag in zip(span.words, zipf, span.tags))
    relation_hash, tag_hash = hashes(relations), hashes(span.tags)
    buckets = np.stack(
        [
            bucket(0, word_hash),
            bucket(1, word_hash, relation_hash),
            bucket(2, relation_hash, tag_hash, tag_hash[heads]),
            bucket(3, word_hash[heads], relation_hash),
            bucket(4, relation_hash[inner], word_hash[subtree_first[inner]]),
            bucket(5, relation_hash[outer], word_hash[subtree_first[outer]]),
            bucket(6, word_hash[inner]),
            bucket(7, word_hash, np.roll(word_hash, 1)),  # a bigram has the same bucket for both of its words
            bucket(7, np.roll(word_hash, -1), word_hash),
            bucket(8, relation_hash[inner], tag_hash[heads[inner]]),
        ],
        1,
    )
    return features, CueWords(np.repeat(positions, buckets.shape[1]), buckets.ravel())
