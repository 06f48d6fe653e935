"""A part-of-speech tagger: a linear-chain CRF that CRFsuite trains and numpy applies to a whole course at once.

Every feature belongs to one word at one offset, so each distinct word is scored once, whatever its count.
"""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from summarize.language import language_of_word
from summarize.language.lexicon import fold
from summarize.language.treebank import TAGS, Tree
from summarize.models.tables import Tables, pack_strings, unpack_strings

OFFSETS = (-2, -1, 0, 1, 2)
_TRAITS = {-2: 2, -1: 5, 0: 99, 1: 5, 2: 2}  # how many of a word's traits count from each offset


def traits(word: str) -> list[str]:
    """What is known of a word on its own, the most telling first. The empty word stands beyond a sentence's ends."""
    low = fold(word)
    if features := language_of_word(word).tagger_features(low):
        return features
    shape = re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", word))))[:4]
    endings = [f"s{low[-n:]}" if len(low) > n else "s" for n in (2, 3, 1, 4, 5)]
    return [f"w{low}", f"h{shape}", *endings, f"p{low[:2]}", f"q{low[:4]}", f"H{shape}{low[-2:]}"]


def train_tagger(trees: Sequence[Tree]) -> Tables:
    import pycrfsuite

    trainer = pycrfsuite.Trainer(params={"c1": 0.08, "c2": 0.05, "max_iterations": 70}, verbose=False)
    for number, tree in enumerate(trees):
        pairs = list(zip(tree.words, tree.tags))
        if number % 5 == 0:  # as captions often come
            pairs = [(word.lower(), tag) for word, tag in pairs if tag != "PUNCT"]
        known = [traits(word) for word in ("", "", *(word for word, _ in pairs), "", "")]
        items = [[f"{o + 2}{t}" for o in OFFSETS for t in known[i + 2 + o][: _TRAITS[o]]] for i in range(len(pairs))]
        trainer.append(items, [tag for _, tag in pairs])
    with tempfile.TemporaryDirectory() as scratch:
        trainer.train(path := str(Path(scratch, "model")))
        with pycrfsuite.Tagger().open(path) as tagger:
            model = tagger.info()
    rows = {name: row for row, name in enumerate(sorted({name for name, _ in model.state_features}))}
    weights, steps = np.zeros((len(rows), len(TAGS)), np.float16), np.zeros((len(TAGS), len(TAGS)), np.float32)
    for (name, tag), weight in model.state_features.items():
        weights[rows[name], TAGS.index(tag)] = round(weight * 16) / 16
    for (before, after), weight in model.transitions.items():
        steps[TAGS.index(before), TAGS.index(after)] = weight
    return {"tag_features": pack_strings(rows), "tag_weights": weights, "tag_steps": steps}


def tag(tables: Tables, forms: Sequence[str], tokens: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Indexes into `TAGS` for `tokens`, which index `forms` and make up sentences of these `lengths`."""
    rows = {name: row for row, name in enumerate(unpack_strings(tables["tag_features"]))}
    weights = np.vstack([tables["tag_weights"].astype(np.float32), np.zeros(len(TAGS), np.float32)])
    used, tokens = np.unique(tokens, return_inverse=True)
    known = [traits(word) for word in (*(forms[i] for i in used), "")]
    starts = np.cumsum(lengths) - lengths
    place, left = np.arange(len(tokens)), np.repeat(lengths, lengths)
    within = place - np.repeat(starts, lengths)
    scores = np.zeros((len(tokens), len(TAGS)), np.float32)
    for offset in OFFSETS:
        found = [[rows.get(f"{offset + 2}{t}", -1) for t in word[: _TRAITS[offset]]] for word in known]
        firsts = np.cumsum([0, *map(len, found[:-1])])
        by_word = np.add.reduceat(weights[np.concatenate(found)], firsts)
        inside = (within + offset >= 0) & (within + offset < left)
        scores += by_word[np.where(inside, tokens.take(place + offset, mode="clip"), -1)]
    return _best_paths(scores, tables["tag_steps"], starts, lengths)


def _best_paths(scores: np.ndarray, steps: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Viterbi, with all sentences taking each step together. `scores` becomes the best score of a path to each tag."""
    order = np.argsort(-lengths, kind="stable")
    starts, lengths = starts[order], lengths[order]
    alive = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0) + 1))  # how many are longer than each step
    for step in range(1, len(alive) - 1):
        at = starts[: alive[step]] + step
        before = scores[at - 1]
        best = before[:, :1] + steps[0]
        for previous in range(1, len(TAGS)):
            np.maximum(best, before[:, previous, None] + steps[previous], out=best)
        scores[at] += best
    tags = scores.argmax(1).astype(np.int8)
    for step in range(len(alive) - 3, -1, -1):
        at = starts[: alive[step + 1]] + step
        tags[at] = (scores[at] + steps.T[tags[at + 1]]).argmax(1)
    return tags
