"""Fit summarize/data/title_words.npz and title_phrases.npz, from editors' titles and model-labelled headings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.transcript import Json
from pipeline.evaluation.metrics import content_f1
from scripts.data import labelled, lectures
from summarize.chapters.title_candidates import (
    LectureWords,
    TitlePhrases,
    TitleWords,
    title_phrases,
    title_roles,
    title_words,
)
from summarize.chapters.titles import TitleModels, chapter_titles, lemma_probs
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables
from summarize.retrieval.matching import content_stems
from summarize.tokens import TokenTable

MANDARIN_WEIGHT = 2.0  # of a chapter, since there are few


class TitledLecture(NamedTuple):
    is_mandarin: bool
    fold: int
    words: LectureWords
    starts: Sequence[int]
    titles: list[str]  # an editor's, or else the best model-labelled heading
    headings: Sequence[Json]  # for each chapter, its model-labelled `phrases` and any `grades` of candidates

    def chapters(self) -> Iterator[tuple[int, int, str, Json]]:
        bounds = pairwise([*self.starts, len(self.words.offsets) - 1])
        return ((*bound, title, headings) for bound, title, headings in zip(bounds, self.titles, self.headings))


def titled_lectures(folder: Path) -> Iterator[TitledLecture]:
    vectors = lectures.VectorCache(folder)
    for name in lectures.LECTURE_SETS:
        documents, is_mandarin = lectures.read_lectures(folder, name), name in lectures.MANDARIN_SETS
        tokens = TokenTable(labelled.transcripts(documents))
        roles = title_roles(tokens)
        for number, (document, fold) in enumerate(zip(documents, labelled.folds(documents))):
            if "labels" in document:
                headings = document["labels"]["headings"]
                starts = [heading["first"] for heading in headings]
                words = LectureWords(tokens, number, vectors.of(document), roles)
                yield TitledLecture(is_mandarin, fold, words, starts, lectures.titles_of(document), headings)


def _fit(rows: Sequence[TitleWords | TitlePhrases], targets: Sequence[np.ndarray], weights: Sequence[float]) -> Tables:
    sizes = list(map(len, targets))
    features, cues = join_features([r.features for r in rows]), join_cue_words([r.cues for r in rows], sizes)
    return train(
        features, np.concatenate(targets), np.repeat(weights, sizes), cues, hidden=32, cue_width=4, cue_decay=2.0
    )


def fit_words(training: Sequence[TitledLecture]) -> Tables:
    rows, targets, weights = [], [], []
    for lecture in training:
        for first, end, title, headings in lecture.chapters():
            rows.append(title_words(lecture.words, first, end))
            stems = [set(content_stems(lecture.words.surface(token, token))) or {""} for token in rows[-1].token]
            references = [set(content_stems(text)) for text in (title, title, *headings["phrases"][:1])]
            targets.append(
                np.array([[np.mean([word <= stem_set for stem_set in references])] for word in stems]).reshape(-1, 1)
            )
            weights.append(MANDARIN_WEIGHT**lecture.is_mandarin)
    return _fit(rows, targets, weights)


def fit_phrases(training: Sequence[TitledLecture], words_model: Tables) -> Tables:
    """The outputs are a phrase's F1 against the title, and whether it is a heading, well formed and informative."""
    rows, targets, weights = [], [], []
    for lecture in training:
        for first, end, title, headings in lecture.chapters():
            rows.append(title_phrases(lecture.words, first, end, lemma_probs(lecture.words, first, end, words_model)))
            texts = list(map(lecture.words.surface, rows[-1].first, rows[-1].last))
            heading_stems = list(map(content_stems, headings["phrases"]))
            grades = np.array([headings.get("grades", {}).get(text, np.nan) for text in texts])
            f1s = [content_f1(title, text) for text in texts]
            is_heading = [content_stems(text) in heading_stems for text in texts]
            targets.append(np.column_stack([f1s, is_heading, grades.clip(0, 1), (grades - 1).clip(0, 1)]))
            weights.append(MANDARIN_WEIGHT**lecture.is_mandarin)
    return _fit(rows, targets, weights)


def fit(training: Sequence[TitledLecture]) -> TitleModels:
    words_model = fit_words(training)
    return TitleModels(words_model, fit_phrases(training, words_model))


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    all_lectures = list(titled_lectures(args.data))
    if not args.validate:
        for name, model in fit(all_lectures)._asdict().items():
            labelled.ship(f"title_{name}", model)
        return
    scores: dict[str, list[float]] = defaultdict(list)
    training, held_out = labelled.split(all_lectures)
    models = fit(training)
    for lecture in held_out:
        titles = chapter_titles(lecture.words, lecture.starts, models)
        scores["zh" if lecture.is_mandarin else "en"] += map(content_f1, lecture.titles, titles)
    print(
        "word F1, on the reference's chapters:",
        {name: round(100 * float(np.mean(f1s)), 1) for name, f1s in scores.items()},
    )


if __name__ == "__main__":
    main()
