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

import numpy as np

from asr.transcript import Json, Transcript
from summarize.models.tables import SHIPPED, Tables, to_bytes

FOLDS = 4


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    made.add_argument("data", type=Path, help="the folder of NAME.jsonl.gz files")
    made.add_argument("--cross-validate", action="store_true", help="print held-out scores, and write nothing")
    return made


def read_set(folder: Path, name: str) -> list[Json]:
    with gzip.open(folder / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def transcripts(documents: Sequence[Json]) -> list[Transcript]:
    return [Transcript.from_json({"sentences": document["sentences"]}) for document in documents]


def folds(documents: Sequence[Json]) -> np.ndarray:
    """Each document's fold. The meetings of a series, such as ES2002a to d or all of Bmr, share one."""
    series = [re.sub(r"^([A-Z]{2}\d{4})[a-z]$|^(B[a-z]{2})\d{3}$", r"\1\2", document["id"]) for document in documents]
    sizes, fold = [0] * FOLDS, {}
    for name in sorted(set(series), key=lambda name: (-series.count(name), zlib.crc32(name.encode()))):
        fold[name] = sizes.index(min(sizes))
        sizes[fold[name]] += series.count(name)
    return np.array([fold[name] for name in series])


def share_out(weights: Sequence[np.ndarray], shares: Sequence[float]) -> np.ndarray:
    """The sets' row weights, end to end, each set adding up to its share."""
    return np.concatenate([own * share / own.sum() for own, share in zip(weights, shares)])


def ship(name: str, model: Tables) -> None:
    (SHIPPED / f"{name}.npz").write_bytes(to_bytes(model))
