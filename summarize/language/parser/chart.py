"""The dependency parser's numba kernels: hashed features, perceptron updates and Eisner's algorithm.

A `sentence` is an array [tokens, 4] from `Hypernyms.describe`. A head of -1 is the root.
"""

import numpy as np
from numba import njit

TAG_COLUMN, WORD_COLUMN, HYPERNYM_COLUMN, ENDING_COLUMN = range(4)
HASH_SIZE = 1 << 20  # the length of a weight vector, which is indexed by feature hashes
_MAX_FEATURES = 128  # of one attachment
_MAX_BETWEEN_COUNT = 3  # higher counts of one tag between a head and its child share a feature
_TAG_COUNT = 17  # the length of `treebank.TAGS`
_HASH_STRIDE = 7919  # a prime; its multiples are added to a hash to combine the feature with a direction or distance
_BETWEEN_TEMPLATE, _GRANDCHILD_TEMPLATE = 50, 60  # ids, distinct from the indexes of `templates` in `_arc_features`


@njit(cache=True)
def _hash_feature(template: int, a: int, b: int, c: int, d: int) -> int:
    """Hash a feature template's id and its four values to a non-negative integer."""
    value = np.uint64(template)
    for part in (a, b, c, d):
        value = (value ^ np.uint64(part + 2)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(29)
    return np.int64(value >> np.uint64(2))  # type: ignore[return-value]


@njit(cache=True)
def _value_at(sentence: np.ndarray, token: int, column: int) -> int:
    """A token's value in this column, or -1 outside the sentence."""
    return sentence[token, column] if 0 <= token < len(sentence) else -1


@njit(cache=True)
def _arc_features(sentence: np.ndarray, head: int, child: int, out: np.ndarray) -> int:
    """Write the hashes of an attachment's features to `out`, and return their number. After McDonald et al. 2005."""
    head_tag, child_tag = _value_at(sentence, head, TAG_COLUMN), sentence[child, TAG_COLUMN]
    head_word, child_word = _value_at(sentence, head, WORD_COLUMN), sentence[child, WORD_COLUMN]
    head_hypernym, child_hypernym = _value_at(sentence, head, HYPERNYM_COLUMN), sentence[child, HYPERNYM_COLUMN]
    head_ending, child_ending = _value_at(sentence, head, ENDING_COLUMN), sentence[child, ENDING_COLUMN]
    tag_before_head, tag_after_head = (
        _value_at(sentence, head - 1, TAG_COLUMN),
        _value_at(sentence, head + 1, TAG_COLUMN),
    )
    tag_before_child, tag_after_child = (
        _value_at(sentence, child - 1, TAG_COLUMN),
        _value_at(sentence, child + 1, TAG_COLUMN),
    )
    direction = 2 if head < 0 else int(child > head)  # left, right, or from the root
    distance = 0 if head < 0 else abs(child - head)
    distance_bin = distance if distance < 5 else 5 if distance < 8 else 6 if distance < 13 else 7
    direction_and_distance = 3 + 3 * distance_bin + direction
    # A template's index is part of its hash, so the trained weights depend on this order.
    templates = (
        (head_tag, child_tag, 0, 0),
        (head_word, child_tag, 0, 0),
        (head_tag, child_word, 0, 0),
        (head_word, child_word, 0, 0),
        (head_hypernym, child_hypernym, 0, 0),
        (head_hypernym, child_tag, 0, 0),
        (head_tag, child_hypernym, 0, 0),
        (head_tag, head_ending, child_tag, 0),
        (head_tag, child_tag, child_ending, 0),
        (head_tag, tag_after_head, tag_before_child, child_tag),
        (tag_before_head, head_tag, tag_before_child, child_tag),
        (head_tag, tag_after_head, child_tag, tag_after_child),
        (tag_before_head, head_tag, child_tag, tag_after_child),
        (head_tag, child_tag, tag_before_child, 0),
        (head_tag, child_tag, tag_after_child, 0),
        (head_tag, child_tag, tag_before_head, 0),
        (head_tag, child_tag, tag_after_head, 0),
        (head_tag, child_tag, _value_at(sentence, child - 1, HYPERNYM_COLUMN), 0),
        (head_tag, child_tag, _value_at(sentence, head - 1, HYPERNYM_COLUMN), 0),
        (head_tag, child_tag, _value_at(sentence, child + 1, HYPERNYM_COLUMN), 0),
        (head_tag, child_tag, _value_at(sentence, head + 1, HYPERNYM_COLUMN), 0),
        (head_tag, child_tag, tag_before_child, _value_at(sentence, child - 2, TAG_COLUMN)),
        (head_tag, child_tag, tag_before_head, _value_at(sentence, head - 2, TAG_COLUMN)),
        (head_word, child_tag, _value_at(sentence, child - 1, WORD_COLUMN), 0),
        (head_tag, child_tag, _value_at(sentence, child - 2, HYPERNYM_COLUMN), tag_before_child),
    )
    count = 0
    for template, (a, b, c, d) in enumerate(templates):
        key = _hash_feature(template, a, b, c, d)
        out[count] = key + _HASH_STRIDE * direction
        out[count + 1] = key + _HASH_STRIDE * direction_and_distance
        count += 2
    between = np.zeros(_TAG_COUNT, np.int64)  # how often each tag occurs between the head and the child
    for token in range(min(head, child) + 1, max(head, child)):
        between[sentence[token, TAG_COLUMN]] += 1
    for tag in range(_TAG_COUNT):
        if between[tag]:
            key = _hash_feature(_BETWEEN_TEMPLATE, head_tag, child_tag, tag, min(between[tag], _MAX_BETWEEN_COUNT))
            out[count] = key + _HASH_STRIDE * direction
            count += 1
    return count


@njit(cache=True)
def attachment_scores(sentence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The score of each possible attachment, as [heads, children]. The last row is the root's."""
    scores = np.zeros((len(sentence) + 1, len(sentence)))
    keys = np.empty(_MAX_FEATURES, np.int64)
    for head in range(-1, len(sentence)):
        for child in range(len(sentence)):
            if head != child:
                for i in range(_arc_features(sentence, head, child, keys)):
                    scores[head, child] += weights[keys[i] % HASH_SIZE]
    return scores


@njit(cache=True)
def _label_features(sentence: np.ndarray, heads: np.ndarray, child: int, out: np.ndarray) -> int:
    """Like `_arc_features`, with one more feature for each of the child's own children."""
    count = _arc_features(sentence, heads[child], child, out)
    for other in range(len(sentence)):
        if count < _MAX_FEATURES and heads[other] == child:  # a preposition or subject hints at its head's relation
            out[count] = _hash_feature(
                _GRANDCHILD_TEMPLATE,
                sentence[child, TAG_COLUMN],
                _value_at(sentence, heads[child], TAG_COLUMN),
                sentence[other, HYPERNYM_COLUMN],
                int(other < child),
            )
            count += 1
    return count


@njit(cache=True)
def predict_relations(sentence: np.ndarray, heads: np.ndarray, weights: np.ndarray, relation_count: int) -> np.ndarray:
    """The index of the best-scoring dependency relation between each token and its head."""
    labels = np.zeros(len(sentence), np.int64)
    keys = np.empty(_MAX_FEATURES, np.int64)
    for child in range(len(sentence)):
        scores = np.zeros(relation_count)
        for i in range(_label_features(sentence, heads, child, keys)):
            for relation in range(relation_count):
                scores[relation] += weights[(keys[i] + relation) % HASH_SIZE]
        labels[child] = scores.argmax()
    return labels


@njit(cache=True)
def _update_weights(keys: np.ndarray, shift: int, amount: float, step: int, weights: np.ndarray) -> None:
    """Add `amount` to the weights of these features. `shift` is a relation's index, or 0 for attachments."""
    for key in keys:
        weights[0, (key + shift) % HASH_SIZE] += amount
        weights[1, (key + shift) % HASH_SIZE] += amount * step


@njit(cache=True)
def update_head_weights(
    sentence: np.ndarray, gold: np.ndarray, predicted: np.ndarray, step: int, weights: np.ndarray
) -> None:
    """Make the perceptron update for each token whose predicted head is wrong.

    `weights[0]` holds the weights. `weights[1]` holds the sum of each update times its `step`, for averaging.
    """
    keys = np.empty(_MAX_FEATURES, np.int64)
    for child in np.flatnonzero(gold != predicted):
        _update_weights(keys[: _arc_features(sentence, gold[child], int(child), keys)], 0, 1.0, step, weights)
        _update_weights(keys[: _arc_features(sentence, predicted[child], int(child), keys)], 0, -1.0, step, weights)


@njit(cache=True)
def update_relation_weights(
    sentence: np.ndarray, heads: np.ndarray, gold: np.ndarray, predicted: np.ndarray, step: int, weights: np.ndarray
) -> None:
    """Make the perceptron update for each token whose predicted relation is wrong. See `update_head_weights`."""
    keys = np.empty(_MAX_FEATURES, np.int64)
    for child in np.flatnonzero(gold != predicted):
        count = _label_features(sentence, heads, int(child), keys)
        _update_weights(keys[:count], gold[child], 1.0, step, weights)
        _update_weights(keys[:count], predicted[child], -1.0, step, weights)


@njit(cache=True)
def best_tree(tags: np.ndarray, arcs: np.ndarray, grow: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Each token's head in the likeliest derivation, by Eisner's (1996) form of CKY for head-projected grammars.

    `grow[head tag, side, has a child there, child tag]` and `stop[head tag, side, has a child there]` are the log
    probabilities of the rules, and `arcs[head, child]` is added for each attachment. In the charts, `[side, i, j]` is
    the span of tokens i to j with its head at the right end (side 0) or the left (side 1). An incomplete span has the
    head's latest child at its other end, and lacks that child's outer dependents.
    """
    n = len(tags)
    complete, incomplete = np.full((2, n, n), -np.inf), np.full((2, n, n), -np.inf)
    splits = np.zeros((4, n, n), np.int64)  # backpointers: [side] for complete spans, [2 + side] for incomplete
    for i in range(n):
        complete[:, i, i] = 0
    for width in range(1, n):
        for i in range(n - width):
            j = i + width
            for k in range(i, j):
                halves = complete[1, i, k] + complete[0, k + 1, j]
                i_has_child = int(k > i)
                j_has_child = int(k + 1 < j)
                for side in range(2):
                    if side:
                        score = (
                            halves + arcs[i, j] + grow[tags[i], 1, i_has_child, tags[j]] + stop[tags[j], 0, j_has_child]
                        )
                    else:
                        score = (
                            halves + arcs[j, i] + grow[tags[j], 0, j_has_child, tags[i]] + stop[tags[i], 1, i_has_child]
                        )
                    if score > incomplete[side, i, j]:
                        incomplete[side, i, j], splits[2 + side, i, j] = score, k
            for k in range(i, j):
                score = complete[0, i, k] + stop[tags[k], 0, int(k > i)] + incomplete[0, k, j]
                if score > complete[0, i, j]:
                    complete[0, i, j], splits[0, i, j] = score, k
                score = incomplete[1, i, k + 1] + complete[1, k + 1, j] + stop[tags[k + 1], 1, int(k + 1 < j)]
                if score > complete[1, i, j]:
                    complete[1, i, j], splits[1, i, j] = score, k + 1
    totals = arcs[-1] + complete[0, 0] + complete[1, :, n - 1]
    for k in range(n):
        totals[k] += grow[-1, 1, 0, tags[k]] + stop[tags[k], 0, int(k > 0)] + stop[tags[k], 1, int(k < n - 1)]
    root = totals.argmax()
    heads = np.full(n, -1)
    spans = [(0, 0, root), (1, root, n - 1)]  # still to be traced back, as indexes into `splits`
    while spans:
        kind, i, j = spans.pop()
        if i == j:
            continue
        k = splits[kind, i, j]
        if kind < 2:  # complete: an incomplete span, and the outer dependents of its child k
            spans += [(3, i, k), (1, k, j)] if kind else [(0, i, k), (2, k, j)]
        else:  # incomplete: an attachment between i and j, over two complete spans
            heads[j if kind == 3 else i] = i if kind == 3 else j
            spans += [(1, i, k), (0, k + 1, j)]
    return heads
