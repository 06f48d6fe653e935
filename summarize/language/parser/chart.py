"""The parser's inner loops. A sentence is an array [tokens, 4] from `Hypernyms.describe`."""

import numpy as np
from numba import njit

Array = np.ndarray
TAG_COLUMN, WORD_COLUMN, HYPERNYM_COLUMN, ENDING_COLUMN = range(4)
HASH_SIZE = 1 << 20  # hashed weights
_MAX_FEATURES = 128  # features of one attachment


@njit(cache=True)
def _mix(a: int, b: int, c: int, d: int, e: int) -> int:
    value = np.uint64(a)
    for part in (b, c, d, e):
        value = (value ^ np.uint64(part + 2)) * np.uint64(0x9E3779B97F4A7C15)
        value ^= value >> np.uint64(29)
    return np.int64(value >> np.uint64(2))  # type: ignore[return-value]


@njit(cache=True)
def _at(sentence: Array, token: int, column: int) -> int:
    return sentence[token, column] if 0 <= token < len(sentence) else -1


@njit(cache=True)
def _features(s: Array, head: int, child: int, out: Array) -> int:
    """Hash an attachment's features into `out`, after McDonald et al. 2005. Head -1 is the root."""
    ht, hw, hh, he = (
        _at(s, head, TAG_COLUMN),
        _at(s, head, WORD_COLUMN),
        _at(s, head, HYPERNYM_COLUMN),
        _at(s, head, ENDING_COLUMN),
    )
    ct, cw, ch, ce = s[child, TAG_COLUMN], s[child, WORD_COLUMN], s[child, HYPERNYM_COLUMN], s[child, ENDING_COLUMN]
    hp = _at(s, head - 1, TAG_COLUMN)
    hn = _at(s, head + 1, TAG_COLUMN)
    cp = _at(s, child - 1, TAG_COLUMN)
    cn = _at(s, child + 1, TAG_COLUMN)
    side, gap = (2, 0) if head < 0 else (int(child > head), abs(child - head))
    span = 3 + 3 * (gap if gap < 5 else 5 if gap < 8 else 6 if gap < 13 else 7) + side
    combinations = (
        (ht, ct, 0, 0), (hw, ct, 0, 0), (ht, cw, 0, 0), (hw, cw, 0, 0), (hh, ch, 0, 0), (hh, ct, 0, 0), (ht, ch, 0, 0),
        (ht, he, ct, 0), (ht, ct, ce, 0), (ht, hn, cp, ct), (hp, ht, cp, ct), (ht, hn, ct, cn), (hp, ht, ct, cn),
        (ht, ct, cp, 0), (ht, ct, cn, 0), (ht, ct, hp, 0), (ht, ct, hn, 0),
        (ht, ct, _at(s, child - 1, HYPERNYM_COLUMN), 0),
        (ht, ct, _at(s, head - 1, HYPERNYM_COLUMN), 0), (ht, ct, _at(s, child + 1, HYPERNYM_COLUMN), 0),
        (ht, ct, _at(s, head + 1, HYPERNYM_COLUMN), 0), (ht, ct, cp, _at(s, child - 2, TAG_COLUMN)),
        (ht, ct, hp, _at(s, head - 2, TAG_COLUMN)),
        (hw, ct, _at(s, child - 1, WORD_COLUMN), 0), (ht, ct, _at(s, child - 2, HYPERNYM_COLUMN), cp),
    )  # fmt: skip
    count = 0
    for kind, (a, b, c, d) in enumerate(combinations):
        key = _mix(kind, a, b, c, d)
        out[count], out[count + 1] = key + 7919 * side, key + 7919 * span
        count += 2
    between = np.zeros(17, np.int64)
    for token in range(min(head, child) + 1, max(head, child)):
        between[s[token, TAG_COLUMN]] += 1
    for tag in range(17):
        if between[tag]:
            out[count] = _mix(50, ht, ct, tag, min(between[tag], 3)) + 7919 * side
            count += 1
    return count


@njit(cache=True)
def attachment_scores(s: Array, weights: Array) -> Array:
    """[heads, children]; the last row is the root's."""
    scores = np.zeros((len(s) + 1, len(s)))
    keys = np.empty(_MAX_FEATURES, np.int64)
    for head in range(-1, len(s)):
        for child in range(len(s)):
            if head != child:
                for i in range(_features(s, head, child, keys)):
                    scores[head, child] += weights[keys[i] % HASH_SIZE]
    return scores


@njit(cache=True)
def _label_features(s: Array, heads: Array, child: int, out: Array) -> int:
    count = _features(s, heads[child], child, out)
    for other in range(len(s)):
        if count < _MAX_FEATURES and heads[other] == child:  # a preposition or a subject says what its head is
            out[count] = _mix(
                60,
                s[child, TAG_COLUMN],
                _at(s, heads[child], TAG_COLUMN),
                s[other, HYPERNYM_COLUMN],
                int(other < child),
            )
            count += 1
    return count


@njit(cache=True)
def label(s: Array, heads: Array, weights: Array, kinds: int) -> Array:
    labels, keys = np.zeros(len(s), np.int64), np.empty(_MAX_FEATURES, np.int64)
    for child in range(len(s)):
        scores = np.zeros(kinds)
        for i in range(_label_features(s, heads, child, keys)):
            for kind in range(kinds):
                scores[kind] += weights[(keys[i] + kind) % HASH_SIZE]
        labels[child] = scores.argmax()
    return labels


@njit(cache=True)
def _add(keys: Array, shift: int, amount: float, step: int, weights: Array) -> None:
    for key in keys:
        weights[0, (key + shift) % HASH_SIZE] += amount
        weights[1, (key + shift) % HASH_SIZE] += amount * step


@njit(cache=True)
def correct_heads(s: Array, right: Array, found: Array, step: int, weights: Array) -> None:
    """A perceptron's update. `weights` holds the weights, and their sum weighted by step, for averaging."""
    keys = np.empty(_MAX_FEATURES, np.int64)
    for child in np.flatnonzero(right != found):
        _add(keys[: _features(s, right[child], int(child), keys)], 0, 1.0, step, weights)
        _add(keys[: _features(s, found[child], int(child), keys)], 0, -1.0, step, weights)


@njit(cache=True)
def correct_labels(s: Array, heads: Array, right: Array, found: Array, step: int, weights: Array) -> None:
    keys = np.empty(_MAX_FEATURES, np.int64)
    for child in np.flatnonzero(right != found):
        count = _label_features(s, heads, int(child), keys)
        _add(keys[:count], right[child], 1.0, step, weights)
        _add(keys[:count], found[child], -1.0, step, weights)


@njit(cache=True)
def best_tree(tags: Array, arcs: Array, grow: Array, stop: Array) -> Array:
    """Each token's head in the likeliest derivation, by Eisner's (1996) form of CKY for head-projected grammars.

    `grow[head tag, side, has a child there, child tag]` and `stop[head tag, side, has a child there]` are the log
    probabilities of the rules, and `arcs` is added for each attachment. `[side, i, j]` is a span with its head at
    the right end (side 0) or the left (side 1); an *open* span's far end is the head's last child.
    """
    n = len(tags)
    whole, opened = np.full((2, n, n), -np.inf), np.full((2, n, n), -np.inf)
    cuts = np.zeros((4, n, n), np.int64)
    for i in range(n):
        whole[:, i, i] = 0
    for width in range(1, n):
        for i in range(n - width):
            j = i + width
            for k in range(i, j):
                both = whole[1, i, k] + whole[0, k + 1, j]
                near = int(k > i)
                far = int(k + 1 < j)
                for side in range(2):
                    if side:
                        score = both + arcs[i, j] + grow[tags[i], 1, near, tags[j]] + stop[tags[j], 0, far]
                    else:
                        score = both + arcs[j, i] + grow[tags[j], 0, far, tags[i]] + stop[tags[i], 1, near]
                    if score > opened[side, i, j]:
                        opened[side, i, j], cuts[2 + side, i, j] = score, k
            for k in range(i, j):
                score = whole[0, i, k] + stop[tags[k], 0, int(k > i)] + opened[0, k, j]
                if score > whole[0, i, j]:
                    whole[0, i, j], cuts[0, i, j] = score, k
                score = opened[1, i, k + 1] + whole[1, k + 1, j] + stop[tags[k + 1], 1, int(k + 1 < j)]
                if score > whole[1, i, j]:
                    whole[1, i, j], cuts[1, i, j] = score, k + 1
    totals = arcs[-1] + whole[0, 0] + whole[1, :, n - 1]
    for k in range(n):
        totals[k] += grow[-1, 1, 0, tags[k]] + stop[tags[k], 0, int(k > 0)] + stop[tags[k], 1, int(k < n - 1)]
    root, heads = totals.argmax(), np.full(n, -1)
    spans = [(0, 0, root), (1, root, n - 1)]
    while spans:
        kind, i, j = spans.pop()
        if i == j:
            continue
        k = cuts[kind, i, j]
        if kind < 2:
            spans += [(3, i, k), (1, k, j)] if kind else [(0, i, k), (2, k, j)]
        else:
            heads[j if kind == 3 else i] = i if kind == 3 else j
            spans += [(1, i, k), (0, k + 1, j)]
    return heads
