"""Fit summarize/data/sentences.npz, the default method's weights. Cross-validation also prints the ablation."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from asr.text import units
from asr.transcript import Json
from pipeline.evaluation.metrics import Rouge, hit
from scripts.data import labelled
from summarize.analysis import Analysis
from summarize.models import linear
from summarize.models.features import Features, join_cue_words, join_features
from summarize.models.tables import Tables
from summarize.notes import METHODS, Length
from summarize.ranking.features import sentence_features
from summarize.ranking.methods import score_sentences, summary_orders
from summarize.ranking.ordering import without_repeats
from summarize.ranking.scoring import kinds, weigh

SETS = {"ami": 2.0, "icsi": 1.5, "vcsum": 1.0, "vtssum": 3.0}
ABSTRACT_SHARE = 0.3  # of a sentence's target, for the word pairs that it shares with people's abstracts
ABLATIONS = {"default": "nothing", "without the walk": "walk", "without key terms": "key", "without cue words": "cues"}


def ngrams(words: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[i:] for i in range(n))))


def judged(document: Json) -> np.ndarray:
    count = len(document["sentences"])
    return np.isin(np.arange(count), [i for span in document.get("labelled_spans", [[0, count]]) for i in range(*span)])


def targets(document: Json) -> np.ndarray:
    picked = np.mean([np.isin(np.arange(len(document["sentences"])), own) for own in document["extractive"]], 0)
    wanted = ngrams(units(" ".join(document.get("abstractive", []))), 2)
    if not wanted:
        return picked
    pairs = [ngrams(units(sentence["text"]), 2) for sentence in document["sentences"]]
    uses = ngrams(units(" ".join(sentence["text"] for sentence in document["sentences"])), 2)
    shared = np.array([sum(min(1, 4 * wanted[p] / uses[p]) ** 0.5 for p in own) / (own.total() + 3) for own in pairs])
    return (1 - ABSTRACT_SHARE) * picked + ABSTRACT_SHARE * (shared / np.quantile(shared, 0.98).clip(1e-3)).clip(max=1)


def above_average(document: Json) -> np.ndarray:
    """How generous a document's labellers were says nothing about which of its sentences are best."""
    sizes = np.array([len(units(sentence["text"])) for sentence in document["sentences"]])
    wanted = targets(document)
    return wanted - np.average(wanted, weights=judged(document) * sizes.clip(max=60) + 1e-9)


def judge(course: Analysis, documents: list[Json], keys: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Each document's words hit, words judged, and ROUGE-2 recall of its abstracts, at a ratio of 10%."""
    for document, transcript, order in zip(documents, labelled.transcripts(documents), summary_orders(course, keys)):
        words = [units(sentence.text) for sentence in transcript.sentences]
        chosen = sorted(Length().cut(transcript.sentences, order))
        said = [word for i in chosen for word in words[i]]
        recalls = [
            Rouge([units(abstract)]).of(said, "2")["2"].recall
            for abstract in document.get("abstractive", [])
            if abstract
        ]
        owners = np.array([i for i in chosen for _ in words[i]], int)
        counts = hit(owners, document["extractive"], np.flatnonzero(judged(document)).tolist())
        yield *counts, float(np.mean(recalls)) if recalls else np.nan


def report(method: str, results: dict[str, np.ndarray]) -> None:
    cells = [
        f"{name} {100 * r[:, 0].sum() / r[:, 1].sum():.1f} / "
        f"{100 * np.nansum(r[:, 2]) / max(1, np.isfinite(r[:, 2]).sum()):.1f}"
        for name, r in results.items()
    ]
    print(f"{method:20}", *cells, sep="   ", flush=True)


def main() -> None:
    parser = labelled.parser(__doc__)
    parser.add_argument("--hold-out", type=Path, help="fit on half the documents, and write the rest here for a study")
    args = parser.parse_args()
    documents = {name: labelled.read_set(args.data, name) for name in SETS}
    courses = {name: Analysis(labelled.transcripts(documents[name])) for name in SETS}
    described = {name: sentence_features(course) for name, course in courses.items()}
    features = join_features([own for own, _ in described.values()])
    cues = join_cue_words([own for _, own in described.values()], [len(c.tokens.sizes) for c in courses.values()])
    wanted = np.concatenate([above_average(document) for name in SETS for document in documents[name]])
    folds = {name: labelled.folds(documents[name]) for name in SETS}
    words = {
        name: np.concatenate(list(map(judged, documents[name]))) * courses[name].tokens.sizes.clip(max=60)
        for name in SETS
    }

    def fit(held_out: int | None, without: str = "nothing") -> Tables:
        kept: Features = {name: values for name, values in features.items() if without not in name}
        weights = labelled.share_out(
            [words[n] * (folds[n][courses[n].tokens.lecture] != held_out) for n in SETS], list(SETS.values())
        )
        return linear.train(kept, kinds(features), cues, wanted, weights, 0.02, 1e6 if without == "cues" else 7e-4)

    if args.hold_out:
        for name in SETS:
            folds[name] %= 2
            (args.hold_out / name).mkdir(parents=True, exist_ok=True)
            for document in (d for d, fold in zip(documents[name], folds[name]) if fold == 0):
                (args.hold_out / name / f"{document['id']}.json").write_text(json.dumps(document))
        return labelled.ship("sentences", fit(0))
    if not args.cross_validate:
        return labelled.ship("sentences", fit(None))
    print("hit / abstract")
    for method, without in ABLATIONS.items():
        scores: dict[str, np.ndarray] = defaultdict(float)  # type: ignore[arg-type]
        for fold in range(labelled.FOLDS):
            model = fit(fold, without)
            for name, course in courses.items():
                scores[name] += weigh(course, model, *described[name]) * (folds[name][course.tokens.lecture] == fold)
        report(
            method,
            {n: np.array(list(judge(c, documents[n], without_repeats(c, scores[n])))) for n, c in courses.items()},
        )
    for method in METHODS[1:]:
        report(
            method,
            {n: np.array(list(judge(c, documents[n], score_sentences(c, method)[1]))) for n, c in courses.items()},
        )


if __name__ == "__main__":
    main()
