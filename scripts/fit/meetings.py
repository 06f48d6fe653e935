"""Fit summarize/data/meetings.npz, which ranks the sentences of meetings. Cross-validation also prints the ablation."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.text import units
from asr.transcript import Json
from pipeline.evaluation.metrics import Rouge, hit_counts
from scripts.data import labelled
from scripts.data.lectures import VectorCache
from summarize.analysis import Analysis
from summarize.models import linear
from summarize.models.features import Features, join_cue_words, join_features
from summarize.models.tables import Tables
from summarize.options import METHODS, Length
from summarize.ranking.features import sentence_features
from summarize.ranking.methods import RankedLecture, rank_lectures, ranked_greedily
from summarize.ranking.scoring import model_scores, sentence_kinds

SET_WEIGHTS = {"ami": 2.0, "icsi": 1.5, "vcsum": 1.0}
ABSTRACT_SHARE = 0.3  # the share of a sentence's target that comes from the bigrams it shares with people's abstracts
MAX_WEIGHTED_WORDS = 60  # a sentence's weight is its word count, up to this
FEATURE_PENALTY = 0.02  # of the ridge regression
CUE_PENALTY = 7e-4
CUE_ABLATION_PENALTY = 1e6  # high enough to make the cue words' weights zero
# Each row of the ablation leaves out the features whose names contain its string. No name contains "nothing".
ABLATIONS = {"default": "nothing", "without the walk": "walk", "without key terms": "key", "without cue words": "cues"}


class SummaryScores(NamedTuple):
    """How one document's summary compares with its labels."""

    hit_words: int  # the summary's words in sentences that were picked, counted once for each labeller
    judged_words: int  # likewise, in sentences that could have been picked
    rouge2_recall: float  # against the abstracts; NaN if there is none


def ngrams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[i:] for i in range(n))))


def is_judged(document: Json) -> np.ndarray:
    """For each sentence, whether it lies in a range that the labellers could pick from."""
    count = len(document["sentences"])
    return np.isin(np.arange(count), [i for span in document.get("labelled_spans", [[0, count]]) for i in range(*span)])


def sentence_targets(document: Json) -> np.ndarray:
    """For each sentence, the share of the labellers who picked it, mixed with its overlap with any abstracts."""
    picked = np.mean([np.isin(np.arange(len(document["sentences"])), picks) for picks in document["extractive"]], 0)
    abstract_bigrams = ngrams(units(" ".join(document.get("abstractive", []))), 2)
    if not abstract_bigrams:
        return picked
    document_bigrams = ngrams(units(" ".join(sentence["text"] for sentence in document["sentences"])), 2)

    def abstract_overlap(text: str) -> float:
        """The smoothed share of a sentence's bigrams that are in the abstracts. Frequent bigrams count for less."""
        bigrams = ngrams(units(text), 2)
        matches = sum(min(1, 4 * abstract_bigrams[bigram] / document_bigrams[bigram]) ** 0.5 for bigram in bigrams)
        return matches / (bigrams.total() + 3)

    overlap = np.array([abstract_overlap(sentence["text"]) for sentence in document["sentences"]])
    scaled_overlap = (overlap / np.quantile(overlap, 0.98).clip(1e-3)).clip(max=1)
    return (1 - ABSTRACT_SHARE) * picked + ABSTRACT_SHARE * scaled_overlap


def centred_targets(document: Json) -> np.ndarray:
    """The sentences' targets less their weighted mean.

    How many sentences a document's labellers picked says nothing about which of them are best.
    """
    sizes = np.array([len(units(sentence["text"])) for sentence in document["sentences"]])
    targets = sentence_targets(document)
    return targets - np.average(targets, weights=is_judged(document) * sizes.clip(max=MAX_WEIGHTED_WORDS) + 1e-9)


def score_summaries(documents: list[Json], ranked: list[RankedLecture]) -> Iterator[SummaryScores]:
    """Score each document's summary at a ratio of 10%."""
    for document, transcript, lecture in zip(documents, labelled.transcripts(documents), ranked):
        words = [units(sentence.text) for sentence in transcript.sentences]
        chosen = sorted(Length(0.1).cut(transcript.sentences, lecture.passages))
        summary_words = [word for i in chosen for word in words[i]]
        recalls = [
            Rouge([units(abstract)]).of(summary_words, "2")["2"].recall
            for abstract in document.get("abstractive", [])
            if abstract
        ]
        sentence_of_word = np.array([i for i in chosen for _ in words[i]], int)
        judged_sentences = np.flatnonzero(is_judged(document)).tolist()
        hit_words, judged_words = hit_counts(sentence_of_word, document["extractive"], judged_sentences)
        yield SummaryScores(hit_words, judged_words, float(np.mean(recalls)) if recalls else np.nan)


def print_row(method: str, scores_by_set: dict[str, list[SummaryScores]]) -> None:
    """Print a method's hit rate and mean ROUGE-2 recall on each set, in percent."""
    cells = []
    for name, scores in scores_by_set.items():
        hit_words, judged_words, recalls = np.array(scores).T
        hit_percent = 100 * hit_words.sum() / judged_words.sum()
        recall_percent = 100 * np.nansum(recalls) / max(1, np.isfinite(recalls).sum())
        cells.append(f"{name} {hit_percent:.1f} / {recall_percent:.1f}")
    print(f"{method:20}", *cells, sep="   ", flush=True)


def write_documents(folder: Path, documents: Sequence[Json]) -> None:
    """Write each document as ID.json, which `lecsum study` reads."""
    folder.mkdir(parents=True, exist_ok=True)
    for document in documents:
        (folder / f"{document['id']}.json").write_text(json.dumps(document))


def write_held_out(folder: Path, held_out: dict[str, list[Json]], sets_folder: Path) -> None:
    """Write each set's held-out documents to a subfolder, and the recognizer's text of AMI's to ami-asr/.

    The ami-asr set isn't fitted to, so it is optional. Its meetings are chosen by id, since it may lack some of AMI's.
    """
    for name, documents in held_out.items():
        write_documents(folder / name, documents)
    try:
        recognized = labelled.read_set(sets_folder, "ami-asr")
    except FileNotFoundError:
        print(f"{sets_folder} has no ami-asr set, so {folder / 'ami-asr'} is not written", file=sys.stderr)
        return
    meeting_ids = {document["id"] for document in held_out["ami"]}
    write_documents(folder / "ami-asr", [document for document in recognized if document["id"] in meeting_ids])


def main() -> None:
    parser = labelled.parser(__doc__)
    parser.add_argument("--hold-out", type=Path, help="fit on half the documents, and write the rest here for a study")
    args = parser.parse_args()
    documents = {name: labelled.read_set(args.data, name) for name in SET_WEIGHTS}
    vectors = VectorCache(args.data)
    courses = {
        name: Analysis(labelled.transcripts(members), encoded=list(map(vectors.of, members)))
        for name, members in documents.items()
    }
    inputs = {name: sentence_features(course) for name, course in courses.items()}
    features = join_features([set_features for set_features, _ in inputs.values()])
    sentence_counts = [len(course.tokens.sentence_words) for course in courses.values()]
    cues = join_cue_words([set_cues for _, set_cues in inputs.values()], sentence_counts)
    targets = np.concatenate([centred_targets(document) for name in SET_WEIGHTS for document in documents[name]])
    folds = {name: labelled.folds(documents[name]) for name in SET_WEIGHTS}
    sentence_weights = {
        name: np.concatenate(list(map(is_judged, documents[name])))
        * course.tokens.sentence_words.clip(max=MAX_WEIGHTED_WORDS)
        for name, course in courses.items()
    }

    def fit(held_out: int | None, without: str = "nothing") -> Tables:
        """Train on every fold but `held_out`. `without` is a value of `ABLATIONS`."""
        kept: Features = {name: values for name, values in features.items() if without not in name}
        row_weights = [
            sentence_weights[name] * (folds[name][course.tokens.lecture] != held_out)
            for name, course in courses.items()
        ]
        weights = labelled.balance_sets(row_weights, list(SET_WEIGHTS.values()))
        cue_penalty = CUE_ABLATION_PENALTY if without == "cues" else CUE_PENALTY
        return linear.train(kept, sentence_kinds(features), cues, targets, weights, FEATURE_PENALTY, cue_penalty)

    if args.hold_out:
        held_out_documents = {}
        for name in SET_WEIGHTS:
            folds[name] %= 2  # merge the folds into two halves, of which half 0 is held out
            held_out_documents[name] = [document for document, fold in zip(documents[name], folds[name]) if fold == 0]
        write_held_out(args.hold_out, held_out_documents, args.data)
        return labelled.ship("meetings", fit(0))
    if not args.validate:
        return labelled.ship("meetings", fit(None))

    def evaluate(method: str, ranked: dict[str, list[RankedLecture]]) -> None:
        print_row(method, {name: list(score_summaries(documents[name], ranked[name])) for name in courses})

    print("hit / abstract")
    for method, without in ABLATIONS.items():
        # Each sentence is scored by the model that was trained without its fold.
        scores: dict[str, np.ndarray] = defaultdict(float)  # type: ignore[arg-type]
        for fold in range(labelled.FOLDS):
            model = fit(fold, without)
            for name, course in courses.items():
                scores[name] += model_scores(course, model, *inputs[name]) * (
                    folds[name][course.tokens.lecture] == fold
                )
        evaluate(method, {name: ranked_greedily(course, scores[name]) for name, course in courses.items()})
    for method in METHODS[1:]:
        evaluate(method, {name: rank_lectures(course, method) for name, course in courses.items()})


if __name__ == "__main__":
    main()
