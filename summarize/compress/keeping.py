"""What the fitted chance of a person keeping a word is based on."""

import numpy as np

from summarize.compress.guards import Guards, is_number
from summarize.language.base import ParsedSpan
from summarize.language.treebank import lineage
from summarize.models.features import CueWords, Features, bucket, hashes
from summarize.tokens import TokenTable

_RELATIONS = (
    "nsubj obj obl nmod amod advmod advcl acl appos conj cc compound flat parataxis discourse ccomp xcomp root".split()
)


def keeping_features(
    tokens: TokenTable, span: ParsedSpan, guards: Guards, uses: np.ndarray
) -> tuple[Features, CueWords]:
    """Each word, the smallest deletable subtree that holds it, and the largest.

    `uses` counts its lemma in the course.
    """
    count = len(span.words)
    heads = np.array(guards.heads)
    places = np.arange(len(span.words))
    above = np.zeros((count, count), bool)  # [word, ancestor]
    for place in range(count):
        above[place, lineage(guards.heads, place)] = True
    size = above.sum(0)
    depth = above.sum(1)
    zipf = tokens.zipf[span.tokens]
    first, last = above.argmax(0), count - 1 - above[::-1].argmax(0)
    root = (above * size).argmax(1)
    spare = above & guards.optional & (heads >= 0)
    inner = np.where(spare.any(1), np.where(spare, depth, -1).argmax(1), root)
    outer = np.where(spare.any(1), np.where(spare, size, -1).argmax(1), root)
    marks = np.array([bool(set(before) & set(",;:-—(")) for before in span.before])
    nesting = np.cumsum([sum(map(b.count, "([")) - sum(map(b.count, ")]")) for b in span.before[:-1]])
    quotes = np.cumsum(
        [b.count('"') + b.count("``") + b.count("''") + b.count("“") + b.count("”") for b in span.before[:-1]]
    )
    relations = np.array([relation if head >= 0 else "root" for relation, head in zip(span.relations, heads)])
    rarity, segment = (6.5 - zipf).clip(0), np.cumsum(marks[:-1])
    features: Features = {
        "length": np.full(count, np.log(count)),
        "place": places / count,
        "from_start": np.log1p(places),
        "to_end": np.log(count - places),
        "depth": np.log(depth),
        "spare_depth": spare.sum(1),
        "zipf": zipf,
        "uses": np.log(uses) * rarity,
        "bracketed": nesting > 0,
        "quoted": quotes % 2,
        "number": np.array(list(map(is_number, span.words, span.tags))),
        "segment_size": np.log(np.bincount(segment)[segment]),
        "segment_has_root": segment == segment[root],
        "trees": np.full(count, np.log((heads < 0).sum())),
        "tree_share": size[root] / count,
        "first_tree": first[root] == 0,
        **{tag: np.array(span.tags) == tag for tag in ("NOUN", "PROPN", "VERB", "ADJ", "ADV", "CCONJ", "PRON")},
    }
    for name, node in (("own", places), ("inner", inner), ("outer", outer)):
        features |= {f"{name}_{relation}": relations[node] == relation for relation in _RELATIONS}
        features |= {f"{name}_size": np.log(size[node]), f"{name}_rarity": (rarity @ above / size)[node]}
        features |= {
            f"{name}_opens": first[node] == 0,
            f"{name}_closes": last[node] == count - 1,
            f"{name}_left": node < heads[node],
        }
        features |= {f"{name}_comma_before": marks[first[node]], f"{name}_comma_after": marks[last[node] + 1]}
        features[f"{name}_distance"] = np.log1p(np.abs(node - heads[node]) * (heads[node] >= 0))
    word = hashes(w if z >= 4.3 else tag for w, z, tag in zip(span.words, zipf, span.tags))
    relation, tag = hashes(relations), hashes(span.tags)
    buckets = np.stack(
        [
            bucket(0, word),
            bucket(1, word, relation),
            bucket(2, relation, tag, tag[heads]),
            bucket(3, word[heads], relation),
            bucket(4, relation[inner], word[first[inner]]),
            bucket(5, relation[outer], word[first[outer]]),
            bucket(6, word[inner]),
            bucket(7, word, np.roll(word, 1)),
            bucket(7, np.roll(word, -1), word),
            bucket(8, relation[inner], tag[heads[inner]]),
        ],
        1,
    )
    return features, CueWords(np.repeat(places, buckets.shape[1]), buckets.ravel())
