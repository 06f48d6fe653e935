"""Fit summarize/data/keeping.npz, the probability that a person who shortens a sentence keeps a word."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from asr.transcript import Json
from pipeline.evaluation.metrics import Overlap, to_ids, word_accuracy
from scripts.data import labelled
from summarize.compress.compressor import PRESET_WEIGHTS, Compressor
from summarize.course import rank_course
from summarize.language.lexicon import fold, split
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables

SET_NAMES = ("clarke-broadcast", "clarke-written")
EVALUATION_KEEP_SHARE = 0.75  # the share of the words that is kept when validating


class LabelledStory(NamedTuple):
    """A document with people's compressions of its sentences."""

    set_name: str
    compressor: Compressor  # of the whole set, read as one course
    lecture: int  # the document's index in that course
    document: Json
    fold: int


class CompressionScores(NamedTuple):
    """One compressed sentence's scores, averaged over its references, and its lengths."""

    f1: float
    word_accuracy: float
    kept_words: int
    source_words: int


def scoring_words(text: str) -> list[str]:
    """The lower-case runs of letters and digits. "don't" and the corpus's "do n't" give the same ones."""
    return re.findall(r"[^\W_]+", text.lower().replace("n't", " n't"))


def kept_share(words: list[str], compressions: list[list[str]]) -> np.ndarray:
    """For each word, the share of the people who kept it."""
    votes = np.zeros(len(words))
    for compression in compressions:
        for block in LCSseq.opcodes(*to_ids(words, compression)).as_matching_blocks():
            votes[block.a : block.a + block.size] += 1
    return votes / len(compressions)


def _folded_tokens(text: str) -> list[str]:
    return [fold(chunk[a:b]) for chunk in text.split() for a, b in split(chunk)]


def score_compression(text: str, sentence: Json) -> CompressionScores:
    """Compare the compressed `text` of a labelled sentence with people's compressions of it."""
    hypothesis = scoring_words(text)
    references = list(map(scoring_words, sentence["compressions"]))
    f1_scores = [
        Overlap.of((Counter(hypothesis) & Counter(reference)).total(), len(hypothesis), len(reference)).f
        for reference in references
    ]
    accuracies = [word_accuracy(reference, hypothesis) for reference in references]
    return CompressionScores(
        float(np.mean(f1_scores)), float(np.mean(accuracies)), len(hypothesis), len(scoring_words(sentence["text"]))
    )


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    stories = []
    span_inputs, targets = [], []  # an entry for each span
    word_folds = []
    for name in SET_NAMES:
        documents = labelled.read_set(args.data, name)
        transcripts = labelled.transcripts(documents)
        compressor = Compressor(transcripts, rank_course(transcripts))
        for lecture, (document, document_fold) in enumerate(zip(documents, labelled.folds(documents))):
            stories.append(LabelledStory(name, compressor, lecture, document, document_fold))
            for scored in compressor.prepare(lecture, range(len(document["sentences"]))):
                span_inputs.append(compressor.keeping_inputs(scored))
                compressions = document["sentences"][scored.sentence]["compressions"]
                targets.append(kept_share(scored.span.words, list(map(_folded_tokens, compressions))))
                word_folds += [document_fold] * len(targets[-1])
    features = join_features([span_features for span_features, _ in span_inputs])
    cues = join_cue_words([span_cues for _, span_cues in span_inputs], list(map(len, targets)))

    def fit(held_out: int | None) -> Tables:
        """Train on every fold but `held_out`."""
        # "length" is the log of the span's word count, so a word's weight is 1 / sqrt(that count).
        weights = (np.array(word_folds) != held_out) * np.exp(-features["length"] / 2)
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

    if not args.validate:
        return labelled.ship("keeping", fit(None))
    model = fit(labelled.HELD_OUT_FOLD)
    for preset in PRESET_WEIGHTS:
        scores: dict[str, list[CompressionScores]] = {name: [] for name in SET_NAMES}
        for story in labelled.split(stories)[1]:
            sentences = story.document["sentences"]
            lines = story.compressor.compress(
                story.lecture, range(len(sentences)), EVALUATION_KEEP_SHARE, preset, keeping_model=model
            )
            scores[story.set_name] += [
                score_compression(line.text, sentence) for line, sentence in zip(lines, sentences)
            ]
        for name, set_scores in scores.items():
            f1, accuracy, kept_words, source_words = np.mean(set_scores, 0)
            print(
                f"{preset} on {name}: F1 {100 * f1:.1f}, word accuracy {100 * accuracy:.1f}, length "
                f"{100 * kept_words / source_words:.1f}"
            )


if __name__ == "__main__":
    main()
