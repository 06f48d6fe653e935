"""Fit one of the encoders' adapters, summarize/data/adapter_NAME.npz, which give the signals.

One fold of every set is never trained on, so that the models that use the signals can be scored on it. Each adapter
takes up to 12 minutes on one core with bfloat16 instructions.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.text import unit_spans, units
from asr.transcript import Json
from scripts.data import labelled, lectures
from scripts.data.targets import sentence_targets
from scripts.fit.keeping import SET_NAMES as COMPRESSION_SETS
from scripts.fit.keeping import kept_share
from scripts.fit.lora import EncodedExample, train_adapter
from summarize.encoder.bert import AdaptedBert
from summarize.encoder.checkpoint import EncoderFiles
from summarize.encoder.encode import choose_arithmetic
from summarize.encoder.signals import PIECE_SIGNALS, SENTENCE_SIGNALS
from summarize.models.pretrained import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from summarize.models.tables import Tables
from summarize.retrieval.matching import content_stems, stems

SIGNAL_WEIGHTS = {  # of a target in the loss; 1 unless listed
    "in_point": 2.0, "needs_context": 3.0, "obscure": 2.0, "unfinished": 2.0, "in_definition": 2.0,
    "opens_chapter": 2.0, "term": 0.2, "title": 0.1, "heading": 0.1, "abstract": 0.05, "keep": 0.4,
}  # fmt: skip


class Example(NamedTuple):
    """A sentence with its targets by signal. A piece signal has one for each character. NaN or absence is unknown."""

    text: str
    targets: dict[str, np.ndarray]


def _phrase_mask(text: str, phrases: Iterable[str]) -> np.ndarray:
    """For each character, whether it is part of one of the phrases, in any case, singular or plural."""
    mask, lower = np.zeros(len(text)), text.lower()
    for phrase in (phrase for phrase in map(str.lower, phrases) if phrase in lower):
        for match in re.finditer(rf"(?<![a-z]){re.escape(phrase)}(e?s)?(?![a-z])", lower):
            mask[match.start() : match.end()] = 1
    return mask


def _stem_masks(text: str, *references: set[str]) -> np.ndarray:
    """[references, characters]: whether the character's word has one of the stems. It is NaN if there are none."""
    masks = np.zeros((len(references), len(text)))
    for (begin, end), word in zip(unit_spans(text), stems(text)):
        for mask, reference in zip(masks, references):
            if word in reference:
                mask[begin:end] = 1
    masks[[not reference for reference in references]] = np.nan
    return masks


def lecture_examples(document: Json) -> Iterator[Example]:
    labels, texts = document["labels"], lectures.texts_of(document)
    by_sentence = sentence_targets(document)
    terms = [spelling for term in labels["terms"] for spelling in term]
    abstract = set(content_stems(" ".join(document.get("abstractive", ()))))
    definitions = lectures.definitions_of(document)
    bounds = pairwise([*(heading["first"] for heading in labels["headings"]), len(texts)])
    for (first, end), title, heading in zip(bounds, lectures.titles_of(document), labels["headings"]):
        title_stems = set(content_stems(title))
        for i, text in enumerate(texts[first:end], first):
            targets = {name: by_sentence[name][i] for name in SENTENCE_SIGNALS}
            targets["term"], targets["heading"] = _phrase_mask(text, terms), _phrase_mask(text, heading["phrases"])
            targets["defined"] = _phrase_mask(text, (term for term, low, high in definitions if low <= i <= high))
            targets["title"], targets["abstract"] = _stem_masks(text, title_stems, abstract)
            yield Example(text, targets)


def _keeping_example(text: str, kept: np.ndarray) -> Example:
    """`kept` has a target for each of the text's `units`."""
    keep = np.full(len(text), np.nan)
    for (begin, end), target in zip(unit_spans(text), kept):
        keep[begin:end] = target
    return Example(text, {"keep": keep})


def compression_examples(document: Json) -> Iterator[Example]:
    """A word's target is the share of the people who kept it or, in a lecture, its model-labelled 0 or 1."""
    for number, flags in document.get("labels", {}).get("kept_words", {}).items():
        yield _keeping_example(document["sentences"][int(number)]["text"], np.array(list(flags), int))
    for sentence in (sentence for sentence in document["sentences"] if "compressions" in sentence):
        shares = kept_share(units(sentence["text"]), list(map(units, sentence["compressions"])))
        yield _keeping_example(sentence["text"], shares)


class Recipe(NamedTuple):
    encoder: str
    layers: range
    sets: Sequence[str]
    examples: Callable[[Json], Iterator[Example]]
    passes: int = 1  # with more, the signals would be too good on the lectures that later models are fitted to


RECIPES = {
    "english": Recipe(ENGLISH_ENCODER, range(2, 5), ["yale-train"], lecture_examples),
    "multilingual": Recipe(MULTILINGUAL_ENCODER, range(6, 9), lectures.LECTURE_SETS, lecture_examples),
    "keeping": Recipe(ENGLISH_ENCODER, range(6), ["yale-train", *COMPRESSION_SETS], compression_examples, passes=2),
}


def _with_weights(targets: np.ndarray, names: Sequence[str]) -> np.ndarray:
    weights = ~np.isnan(targets) * np.array([SIGNAL_WEIGHTS.get(name, 1) for name in names])
    return np.stack([np.nan_to_num(targets), weights]).astype(np.float16)


def encoded(files: EncoderFiles, examples: Sequence[Example]) -> Iterator[EncodedExample]:
    for (text, targets), pieces in zip(examples, files.tokenize([example.text for example in examples])):
        by_character = np.full((len(text) + 1, len(PIECE_SIGNALS)), np.nan)  # the last row is for the special tokens
        for column, name in enumerate(PIECE_SIGNALS):
            by_character[:-1, column] = targets.get(name, np.nan)
        by_sentence = np.array([targets.get(name, np.nan) for name in SENTENCE_SIGNALS])
        by_piece = by_character[np.array(pieces.ends) - 1]
        yield EncodedExample(
            np.array(pieces.ids), _with_weights(by_sentence, SENTENCE_SIGNALS), _with_weights(by_piece, PIECE_SIGNALS)
        )


def split_examples(
    folder: Path, files: EncoderFiles, recipe: Recipe
) -> tuple[list[EncodedExample], list[EncodedExample]]:
    """The examples to train on, and the held-out ones in the encoder's own language."""
    training: list[EncodedExample] = []
    held_out: list[EncodedExample] = []
    for name in recipe.sets:
        documents = lectures.read_any_set(folder, name)
        is_foreign = files.name == MULTILINGUAL_ENCODER and name not in lectures.MANDARIN_SETS
        for document, fold in zip(documents, labelled.folds(documents)):
            is_held_out = fold == labelled.HELD_OUT_FOLD
            if not is_foreign or (lectures.trains_multilingual_adapter(document) and not is_held_out):
                (held_out if is_held_out else training).extend(encoded(files, list(recipe.examples(document))))
    return training * recipe.passes, held_out


def explained_entropy(files: EncoderFiles, adapter: Tables, examples: Sequence[EncodedExample]) -> dict[str, float]:
    """For each signal that has targets, the percentage by which it lowers the log loss of guessing its rate."""
    bert = AdaptedBert(files, choose_arithmetic("cpu", print), adapter)
    batches = (examples[start : start + 32] for start in range(0, len(examples), 32))
    outputs = [bert.outputs([example.token_ids.tolist() for example in batch]) for batch in batches]
    by_sentence = np.concat([x.sentence_signals for x in outputs]), *np.stack([x.sentence_targets for x in examples], 1)
    by_piece = np.concat([x.piece_signals for x in outputs]), *np.concat([x.piece_targets for x in examples], 1)
    figures = {}
    for names, arrays in ((SENTENCE_SIGNALS, by_sentence), (PIECE_SIGNALS, by_piece)):
        for name, logits, targets, weights in zip(names, *(array.T.astype(float) for array in arrays)):
            if (targets * weights).any():
                rate = np.average(targets, weights=weights)
                loss = np.average(np.logaddexp(0, logits) - targets * logits, weights=weights)
                figures[name] = round(float(100 + 100 * loss / (rate * np.log(rate) + (1 - rate) * np.log1p(-rate))), 1)
    return figures


def main() -> None:
    parser = labelled.parser(__doc__)
    parser.add_argument("adapter", choices=RECIPES)
    args = parser.parse_args()
    recipe = RECIPES[args.adapter]
    files = EncoderFiles(recipe.encoder, print)
    training, held_out = split_examples(args.data, files, recipe)
    adapter = train_adapter(files, recipe.layers, training)
    if not args.validate:
        labelled.ship(f"adapter_{args.adapter}", adapter)
    print("entropy explained, in percent:", explained_entropy(files, adapter, held_out[::3]))


if __name__ == "__main__":
    main()
