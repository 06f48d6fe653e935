"""Fit summarize/data/lectures.npz, which predicts a lecture's points, definitions, overview and chatter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.transcript import Json, Sentence
from pipeline.evaluation.metrics import content_f1, points_stated
from scripts.data import labelled, lectures
from scripts.fit.sequence import Example, train_sequence_model
from summarize.analysis import Analysis
from summarize.encoder.checkpoint import MULTILINGUAL_ENCODER
from summarize.models.sequence import MAX_SPAN_ROWS, LectureRows, SequenceModel
from summarize.models.tables import Tables
from summarize.options import Length
from summarize.ranking.methods import lecture_sentences
from summarize.ranking.passages import LectureSentences, overview_sentences, summary_passages
from summarize.ranking.predictions import CHATTER_KINDS, ROW_OUTPUTS, SPAN_OUTPUTS, lecture_rows, predict_lecture
from summarize.ranking.scoring import prior_factors
from summarize.retrieval.matching import stem, stems

TRAINING_STEPS, ENSEMBLE_SIZE = 1000, 3
VARIANT_WEIGHT = 0.35  # of an English lecture's copy with multilingual vectors, from which Mandarin learns too
ABLATIONS = {  # parts of the names of the features to leave out
    "default": (),
    "without the walk over topics or meaning": ("walk",),
    "without key terms and PLSA": ("key", "lte"),
    "without sentence vectors": ("meaning", "vectors"),
    "without cue words": ("cues",),
}


class LabelledLecture(NamedTuple):
    set_name: str
    fold: int
    document: Json
    sentences: LectureSentences
    word_counts: np.ndarray
    examples: list[Example]  # the first has the vectors that lecsum would use


def _row_targets(document: Json, analysis: Analysis, lecture: int) -> np.ndarray:
    labels, tokens = document["labels"], analysis.tokens
    targets = {name: np.zeros(len(document["sentences"])) for name in ROW_OUTPUTS}
    runs = {kind: labels["skip"].get(kind, ()) for kind in CHATTER_KINDS}
    for name, name_runs in (runs | {"in_point": [run for point in labels["points"] for run in point]}).items():
        for first, last in name_runs:
            targets[name][first : last + 1] = 1
    targets["needs_context"][:] = np.nan  # only a sample of the sentences is labelled
    for sentence, needed in labels["context"].items():
        targets["needs_context"][int(sentence)] = needed != 0
    targets["abstract_share"][:] = np.nan
    if abstract := set(stems(" ".join(document.get("abstractive", ())))):
        first, end = tokens.lecture_offsets[lecture : lecture + 2]
        content = tokens.offsets[first] + np.flatnonzero(tokens.is_content[tokens.offsets[first] : tokens.offsets[end]])
        in_abstract = [stem(tokens.folded[form]) in abstract for form in tokens.form[content]]
        hits = np.bincount(tokens.sentence[content] - first, in_abstract, end - first)
        targets["abstract_share"] = (2 * hits / (tokens.sentence_words[first:end] + 2)).clip(max=1)
    return np.stack(list(targets.values()), 1)


def _span_targets(document: Json) -> np.ndarray:
    labels = document["labels"]
    targets = np.zeros((len(document["sentences"]), MAX_SPAN_ROWS, len(SPAN_OUTPUTS)), np.float16)
    runs = {
        "point": [run for point in labels["points"] for run in point],
        "definition": labels["definitions"].values(),
        "overview": labels["overview"],
    }
    for output, name in enumerate(SPAN_OUTPUTS):
        for first, last in runs[name]:
            targets[first, min(last - first, MAX_SPAN_ROWS - 1), output] = 1
    return targets


def labelled_lectures(folder: Path) -> Iterator[LabelledLecture]:
    cache = lectures.VectorCache(folder)
    for course in lectures.labelled_courses(folder, cache):
        analysis = course.analysis
        inputs: list[Sequence[LectureRows]] = [list(lecture_rows(analysis, analysis.vectors))]
        if course.set_name not in lectures.MANDARIN_SETS:
            vectors = [cache.of(document, MULTILINGUAL_ENCODER) for document in course.documents]
            inputs.append(list(lecture_rows(analysis, vectors)))
        factors = prior_factors(analysis)
        for number, (document, fold) in enumerate(zip(course.documents, course.folds)):
            targets = _row_targets(document, analysis, number), _span_targets(document)
            examples = [Example(rows[number], *targets, weight) for rows, weight in zip(inputs, (1, VARIANT_WEIGHT))]
            word_counts = analysis.tokens.sentence_words[slice(*analysis.tokens.lecture_offsets[number : number + 2])]
            sentences = lecture_sentences(analysis, number, factors)
            yield LabelledLecture(course.set_name, fold, document, sentences, word_counts, examples)


def fit(training: Sequence[LabelledLecture], members: int, without: Sequence[str] = ()) -> Tables:
    examples = [example for lecture in training for example in lecture.examples]
    return train_sequence_model(examples, TRAINING_STEPS, members, without)


def figures(lecture: LabelledLecture, model: SequenceModel) -> Iterator[tuple[str, float]]:
    """At a ratio of 10%: the points stated, the words that are chatter, and the sampled openings that stand alone."""
    predictions = predict_lecture(model, lecture.examples[0].rows)
    document, targets = lecture.document, dict(zip(ROW_OUTPUTS, lecture.examples[0].row_targets.T))
    texts = lectures.texts_of(document)
    passages = summary_passages(lecture.sentences, predictions)
    chosen = Length(0.1).cut(list(map(Sentence, texts)), passages, lecture.word_counts.tolist())
    yield "points", points_stated(chosen, document["labels"]["points"])
    is_chatter = np.max([targets[kind] for kind in CHATTER_KINDS], 0)
    yield "chatter", float(np.average(is_chatter[chosen], weights=lecture.word_counts[chosen]))
    for needs_context in targets["needs_context"][[i for i in chosen if i - 1 not in chosen]]:
        if not np.isnan(needs_context):
            yield "standing alone", 1 - needs_context
    for abstract in document.get("abstractive", ()):
        overview = overview_sentences(lecture.sentences, predictions, lecture.word_counts)
        yield "overview", content_f1(abstract, " ".join(texts[i] for i in overview))


def main() -> None:
    parser = labelled.parser(__doc__)
    parser.add_argument("--ablations", action="store_true", help="with --cross-validate, also leave out each part")
    args = parser.parse_args()
    all_lectures = list(labelled_lectures(args.data))
    if not args.cross_validate:
        return labelled.ship("lectures", fit(all_lectures, ENSEMBLE_SIZE))
    for name in ABLATIONS if args.ablations else ["default"]:
        results = defaultdict(list)
        for fold in range(labelled.FOLDS):
            model = SequenceModel(fit([x for x in all_lectures if x.fold != fold], 1, ABLATIONS[name]))
            for lecture in (x for x in all_lectures if x.fold == fold):
                for figure, value in figures(lecture, model):
                    results["zh" if lecture.set_name in lectures.MANDARIN_SETS else "en", figure].append(value)
        print(name, *(f"{' '.join(key)} {100 * np.mean(results[key]):.1f}" for key in sorted(results)), sep="; ")


if __name__ == "__main__":
    main()
