"""A part-of-speech tagger: a linear-chain CRF that CRFsuite trains and numpy applies to a whole course at once.

Every feature depends on one word at one offset, so each distinct word is scored once, however often it occurs.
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

# The offsets of the words that a tag depends on, and how many of each word's features are used (99 means all).
_FEATURE_COUNT_BY_OFFSET = {-2: 2, -1: 5, 0: 99, 1: 5, 2: 2}
_CAPTION_STYLE_INTERVAL = 5  # one training sentence in this many loses its case and punctuation, as captions often do


def crf_features(word: str) -> list[str]:
    """A word's context-free features, the most informative first. The empty word pads the ends of a sentence.

    The tagger's weights are stored under these strings, each prefixed by its offset plus 2.
    """
    folded = fold(word)
    if features := language_of_word(word).tagger_features(folded):
        return features
    character_classes = re.sub(r"\d", "0", re.sub("[a-z]", "a", re.sub("[A-Z]", "A", word)))
    shape = re.sub(r"(.)\1+", r"\1", character_classes)[:4]  # with runs collapsed
    suffixes = [f"s{folded[-n:]}" if len(folded) > n else "s" for n in (2, 3, 1, 4, 5)]
    return [f"w{folded}", f"h{shape}", *suffixes, f"p{folded[:2]}", f"q{folded[:4]}", f"H{shape}{folded[-2:]}"]


def train_tagger(trees: Sequence[Tree]) -> Tables:
    """Train the CRF, and return the arrays that `tag` reads."""
    import pycrfsuite

    trainer = pycrfsuite.Trainer(params={"c1": 0.08, "c2": 0.05, "max_iterations": 70}, verbose=False)
    for number, tree in enumerate(trees):
        tagged = list(zip(tree.words, tree.tags))
        if number % _CAPTION_STYLE_INTERVAL == 0:
            tagged = [(word.lower(), tag) for word, tag in tagged if tag != "PUNCT"]
        padded_features = [crf_features(word) for word in ("", "", *(word for word, _ in tagged), "", "")]
        items = [
            [
                f"{offset + 2}{feature}"
                for offset, count in _FEATURE_COUNT_BY_OFFSET.items()
                for feature in padded_features[i + 2 + offset][:count]
            ]
            for i in range(len(tagged))
        ]
        trainer.append(items, [tag for _, tag in tagged])
    with tempfile.TemporaryDirectory() as scratch:
        trainer.train(path := str(Path(scratch, "model")))
        with pycrfsuite.Tagger().open(path) as tagger:
            model = tagger.info()
    rows = {name: row for row, name in enumerate(sorted({name for name, _ in model.state_features}))}
    weights = np.zeros((len(rows), len(TAGS)), np.float16)
    for (name, tag), weight in model.state_features.items():
        weights[rows[name], TAGS.index(tag)] = round(weight * 16) / 16
    transitions = np.zeros((len(TAGS), len(TAGS)), np.float32)
    for (before, after), weight in model.transitions.items():
        transitions[TAGS.index(before), TAGS.index(after)] = weight
    return {"tag_features": pack_strings(rows), "tag_weights": weights, "tag_steps": transitions}


def tag(tables: Tables, forms: Sequence[str], tokens: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each token's tag, as an index into `TAGS`. `tokens` index `forms`, and make up sentences of these `lengths`."""
    rows = {name: row for row, name in enumerate(unpack_strings(tables["tag_features"]))}
    # Row -1, of zeros, is for features that weren't seen in training.
    weights = np.vstack([tables["tag_weights"].astype(np.float32), np.zeros(len(TAGS), np.float32)])
    used_forms, tokens = np.unique(tokens, return_inverse=True)
    form_features = [crf_features(word) for word in (*(forms[i] for i in used_forms), "")]  # the last is the padding
    starts = np.cumsum(lengths) - lengths
    positions = np.arange(len(tokens))
    position_in_sentence = positions - np.repeat(starts, lengths)
    sentence_length = np.repeat(lengths, lengths)
    scores = np.zeros((len(tokens), len(TAGS)), np.float32)
    for offset, count in _FEATURE_COUNT_BY_OFFSET.items():
        form_rows = [[rows.get(f"{offset + 2}{name}", -1) for name in features[:count]] for features in form_features]
        form_starts = np.cumsum([0, *map(len, form_rows[:-1])])
        form_scores = np.add.reduceat(weights[np.concatenate(form_rows)], form_starts)
        in_sentence = (position_in_sentence + offset >= 0) & (position_in_sentence + offset < sentence_length)
        scores += form_scores[np.where(in_sentence, tokens.take(positions + offset, mode="clip"), -1)]
    return _viterbi(scores, tables["tag_steps"], starts, lengths)


def _viterbi(scores: np.ndarray, transitions: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The best tags of all sentences, decoded as one batch.

    `scores`, [tokens, tags], is overwritten with the score of the best path to each tag.
    """
    order = np.argsort(-lengths, kind="stable")
    starts, lengths = starts[order], lengths[order]
    active = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0) + 1))  # how many sentences reach each step
    for step in range(1, len(active) - 1):
        positions = starts[: active[step]] + step
        previous_scores = scores[positions - 1]
        best = previous_scores[:, :1] + transitions[0]
        for previous_tag in range(1, len(TAGS)):
            np.maximum(best, previous_scores[:, previous_tag, None] + transitions[previous_tag], out=best)
        scores[positions] += best
    tags = scores.argmax(1).astype(np.int8)  # right for each sentence's last token; the backtrace corrects the others
    for step in range(len(active) - 3, -1, -1):
        positions = starts[: active[step + 1]] + step
        tags[positions] = (scores[positions] + transitions.T[tags[positions + 1]]).argmax(1)
    return tags
