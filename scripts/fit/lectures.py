"""Fit summarize/data/lectures.npz, which predicts a lecture's points, definitions, overview and chatter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.transcript import Json, Sentence
from pipeline.evaluation.metrics import content_f1, points_stated
from scripts.data import labelled, lectures
from scripts.data.targets import sentence_targets
from scripts.fit.sequence import Example, train_sequence_model
from summarize.analysis import Analysis
from summarize.encoder.signals import CHATTER_KINDS
from summarize.models.pretrained import MULTILINGUAL_ENCODER
from summarize.models.sequence import MAX_SPAN_ROWS, LectureRows, SequenceModel
from summarize.models.tables import Tables
from summarize.options import Length
from summarize.ranking.methods import lecture_sentences
from summarize.ranking.passages import LectureSentences, overview_sentences, summary_passages
from summarize.ranking.predictions import ROW_OUTPUTS, SPAN_OUTPUTS, lecture_rows, predict_lecture
from summarize.ranking.scoring import prior_factors
from summarize.retrieval.matching import stem, stems

TRAINING_STEPS, ENSEMBLE_SIZE = 2500, 3
MANDARIN_WEIGHT = 1.5  # of a lecture, since there are few
ABLATIONS = {  # parts of the names of the features to leave out
    "default": (),
    "without the walk over topics or meaning": ("walk",),
    "without key terms and PLSA": ("key", "lte"),
    "without sentence vectors": ("meaning", "vectors"),
    "without the adapter's signals": ("signal",),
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
    tokens = analysis.tokens
    targets = sentence_targets(document) | {"abstract_share": np.full(len(document["sentences"]), np.nan)}
    if abstract := set(stems(" ".join(document.get("abstractive", ())))):
        first, end = tokens.lecture_offsets[lecture : lecture + 2]
        content = tokens.offsets[first] + np.flatnonzero(tokens.is_content[tokens.offsets[first] : tokens.offsets[end]])
        in_abstract = [stem(tokens.folded[form]) in abstract for form in tokens.form[content]]
        hits = np.bincount(tokens.sentence[content] - first, in_abstract, end - first)
        targets["abstract_share"] = (2 * hits / (tokens.sentence_words[first:end] + 2)).clip(max=1)
    return np.stack([targets[name] for name in ROW_OUTPUTS], 1)


def _span_targets(document: Json) -> np.ndarray:
    labels = document["labels"]
    targets = np.zeros((len(document["sentences"]), MAX_SPAN_ROWS, len(SPAN_OUTPUTS)), np.float16)
    runs = {
        "point": [run for point in labels["points"] for run in point],
        "definition": [run for _, *run in lectures.definitions_of(document)],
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
        inputs: list[Sequence[LectureRows]] = [list(lecture_rows(analysis, analysis.encoded))]
        has_copy = list(map(lectures.has_multilingual_copy, course.documents))
        if any(has_copy):
            encoded = [
                cache.of(d, MULTILINGUAL_ENCODER if copy else None) for d, copy in zip(course.documents, has_copy)
            ]
            inputs.append(list(lecture_rows(analysis, encoded)))
        factors = prior_factors(analysis)
        for number, (document, fold) in enumerate(zip(course.documents, course.folds)):
            targets = _row_targets(document, analysis, number), _span_targets(document)
            weight = MANDARIN_WEIGHT if course.set_name in lectures.MANDARIN_SETS else 1
            examples = [Example(rows[number], *targets, weight) for rows in inputs[: 1 + has_copy[number]]]
            word_counts = analysis.tokens.sentence_words[slice(*analysis.tokens.lecture_offsets[number : number + 2])]
            sentences = lecture_sentences(analysis, number, factors)
            yield LabelledLecture(course.set_name, fold, document, sentences, word_counts, examples)


def fit(training: Sequence[LabelledLecture], members: int, without: Sequence[str] = ()) -> Tables:
    examples = [example for lecture in training for example in lecture.examples]
    return train_sequence_model(examples, TRAINING_STEPS, members, without)


def figures(lecture: LabelledLecture, model: SequenceModel) -> Iterator[tuple[str, float]]:
    """At a ratio of 10%: the points stated, the words that are chatter, and the judged passages that stand alone."""
    predictions = predict_lecture(model, lecture.examples[0].rows)
    document, targets = lecture.document, dict(zip(ROW_OUTPUTS, lecture.examples[0].row_targets.T))
    texts = lectures.texts_of(document)
    passages = summary_passages(lecture.sentences, predictions)
    chosen = Length(0.1).cut(list(map(Sentence, texts)), passages, lecture.word_counts.tolist())
    yield "points", points_stated(chosen, document["labels"]["points"])
    is_chatter = np.nanmax([targets[kind] for kind in CHATTER_KINDS], 0)
    yield "chatter", float(np.average(is_chatter[chosen], weights=lecture.word_counts[chosen]))
    for first, last, lost_at in document["labels"].get("passages", ()):
        if first in chosen and range(first, last + 1) in passages:
            yield "standing alone", lost_at is None
    for abstract in document.get("abstractive", ()):
        overview = overview_sentences(lecture.sentences, predictions, texts)
        yield "overview", content_f1(abstract, " ".join(texts[i] for i in overview))


def main() -> None:
    parser = labelled.parser(__doc__)
    parser.add_argument("--ablations", action="store_true", help="with --validate, also leave out each part")
    args = parser.parse_args()
    all_lectures = list(labelled_lectures(args.data))
    if not args.validate:
        return labelled.ship("lectures", fit(all_lectures, ENSEMBLE_SIZE))
    for name in ABLATIONS if args.ablations else ["default"]:
        results = defaultdict(list)
        training, held_out = labelled.split(all_lectures)
        model = SequenceModel(fit(training, 1, ABLATIONS[name]))
        for lecture in held_out:
            for figure, value in figures(lecture, model):
                results["zh" if lecture.set_name in lectures.MANDARIN_SETS else "en", figure].append(value)
        print(name, *(f"{' '.join(key)} {100 * np.mean(results[key]):.1f}" for key in sorted(results)), sep="; ")


if __name__ == "__main__":
    main()
