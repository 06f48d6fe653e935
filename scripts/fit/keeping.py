"""Fit summarize/data/keeping.npz, the chance that a person who shortens a sentence keeps a word."""

import re
from collections import Counter

import numpy as np
from rapidfuzz.distance import LCSseq

from pipeline.evaluation.metrics import Overlap, numbered, word_accuracy
from scripts.data import labelled
from summarize.compress.compressor import PRESET_WEIGHTS, Compressor, ScoredSpan
from summarize.course import rank_course
from summarize.language.lexicon import fold, split
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables

SETS = ("clarke-broadcast", "clarke-written")
KEEP = 0.75


def pieces(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower().replace("n't", " n't"))


def kept_share(item: ScoredSpan, compressions: list[str]) -> np.ndarray:
    """For each word, the share of the people who kept it."""
    votes = np.zeros(len(item.span.words))
    for compression in compressions:
        words = [fold(chunk[a:b]) for chunk in compression.split() for a, b in split(chunk)]
        for block in LCSseq.opcodes(*numbered(item.span.words, words)).as_matching_blocks():
            votes[block.a : block.a + block.size] += 1
    return votes / len(compressions)


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    documents, parts, targets, folds = [], [], [], []
    for name in SETS:
        labels = labelled.read_set(args.data, name)
        transcripts = labelled.transcripts(labels)
        compressor = Compressor(transcripts, rank_course(transcripts))
        for number, (document, own_fold) in enumerate(zip(labels, labelled.folds(labels))):
            documents.append((name, compressor, number, document, own_fold))
            for item in compressor.prepare(number, range(len(document["sentences"]))):
                parts.append(compressor.describe(item))
                targets.append(kept_share(item, document["sentences"][item.sentence]["compressions"]))
                folds += [own_fold] * len(targets[-1])
    features = join_features([p[0] for p in parts])
    cues = join_cue_words([p[1] for p in parts], list(map(len, targets)))

    def fit(held_out: int | None) -> Tables:
        weights = (np.array(folds) != held_out) * np.exp(-features["length"] / 2)
        return train(
            features,
            np.concatenate(targets)[:, None],
            weights,
            cues,
            hidden=64,
            cue_width=4,
            steps=400,
            decay=2.0,
            cue_decay=30.0,
        )

    if not args.cross_validate:
        return labelled.ship("keeping", fit(None))
    models = [fit(own_fold) for own_fold in range(labelled.FOLDS)]
    for preset in PRESET_WEIGHTS:
        rows: dict[str, list[tuple[float, float, int, int]]] = {name: [] for name in SETS}
        for name, compressor, number, document, own_fold in documents:
            compressor.model = models[own_fold]
            for line, sentence in zip(
                compressor.compress(number, range(len(document["sentences"])), KEEP, preset), document["sentences"]
            ):
                found = pieces(line.text)
                wanted = list(map(pieces, sentence["compressions"]))
                f = np.mean(
                    [Overlap.of((Counter(found) & Counter(own)).total(), len(found), len(own)).f for own in wanted]
                )
                accuracy = np.mean([word_accuracy(own, found) for own in wanted])
                rows[name].append((float(f), float(accuracy), len(found), len(pieces(sentence["text"]))))
        for name, own in rows.items():
            f, accuracy, kept, total = np.mean(own, 0)
            print(
                f"{preset} on {name}: F1 {100 * f:.1f}, word accuracy {100 * accuracy:.1f}, length "
                f"{100 * kept / total:.1f}"
            )


if __name__ == "__main__":
    main()
