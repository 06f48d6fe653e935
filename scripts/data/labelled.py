"""Labelled text sets for fitting: NAME.jsonl.gz, one document a line.

A document has `id` and `sentences`, and where labelled `extractive` (sentence indexes, a list for each labeller),
`labelled_spans`, `abstractive`, `boundaries`, `keyterms`, `title`, and `compressions` in its sentences.
"""

import argparse
import gzip
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from asr.transcript import Json, Transcript
from summarize.models.tables import Tables, shipped_path, to_bytes

FOLDS = 4
HELD_OUT_FOLD = 0  # the encoders' adapters never saw it, so the models that use their signals are scored on it


class _HasFold(Protocol):
    @property
    def fold(self) -> int: ...


InFold = TypeVar("InFold", bound=_HasFold)


def parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the arguments that the fit scripts share."""
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    arguments.add_argument("data", type=Path, help="the folder of NAME.jsonl.gz files")
    arguments.add_argument("--validate", action="store_true", help="print held-out scores, and write nothing")
    return arguments


def read_set(folder: Path, name: str) -> list[Json]:
    with gzip.open(folder / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def transcripts(documents: Sequence[Json]) -> list[Transcript]:
    return [Transcript.from_json({"sentences": document["sentences"]}) for document in documents]


def folds(documents: Sequence[Json]) -> np.ndarray:
    """Each document's fold. An English course shares one, as do the meetings of a series, such as ES2002a to d.

    The Mandarin sets have only one or two courses, so their lectures are dealt out singly.
    """
    series = [
        (document.get("lang") == "en" and document.get("course"))
        or re.sub(r"^([A-Z]{2}\d{4})[a-z]$|^(B[a-z]{2})\d{3}$", r"\1\2", document["id"])
        for document in documents
    ]
    fold_sizes = [0] * FOLDS
    fold_of = {}
    # The largest series come first, and each goes to the fold that is smallest so far.
    for name in sorted(set(series), key=lambda name: (-series.count(name), zlib.crc32(name.encode()))):
        fold_of[name] = fold_sizes.index(min(fold_sizes))
        fold_sizes[fold_of[name]] += series.count(name)
    return np.array([fold_of[name] for name in series])


def split(items: Sequence[InFold]) -> tuple[list[InFold], list[InFold]]:
    """Those to train on when validating, and those of the held-out fold."""
    return [x for x in items if x.fold != HELD_OUT_FOLD], [x for x in items if x.fold == HELD_OUT_FOLD]


def balance_sets(row_weights: Sequence[np.ndarray], set_weights: Sequence[float]) -> np.ndarray:
    """Concatenate the row weights of several sets, scaled so that each set's rows add up to its set weight."""
    return np.concatenate([rows * total / rows.sum() for rows, total in zip(row_weights, set_weights)])


def ship(name: str, model: Tables) -> None:
    """Overwrite the shipped model summarize/data/NAME.npz."""
    shipped_path(name).write_bytes(to_bytes(model))
