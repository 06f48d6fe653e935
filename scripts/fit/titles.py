"""Fit summarize/data/title_words.npz and title_phrases.npz, from editors' titles and model-labelled headings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.language.unicode import HAN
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
    starts: list[int]
    titles: list[str]  # an editor's, or else the best model-labelled heading
    headings: list[list[str]]  # model-labelled phrases for each chapter; empty lists if the lecture has none

    def chapters(self) -> Iterator[tuple[int, int, str, list[str]]]:
        bounds = pairwise([*self.starts, len(self.words.offsets) - 1])
        return ((*bound, title, headings) for bound, title, headings in zip(bounds, self.titles, self.headings))


def titled_lectures(folder: Path) -> Iterator[TitledLecture]:
    vectors = lectures.VectorCache(folder)
    for name in lectures.LECTURE_SETS:
        documents, is_mandarin = lectures.read_lectures(folder, name), name in lectures.MANDARIN_SETS
        tokens = TokenTable(labelled.transcripts(documents))
        roles = title_roles(tokens)
        for number, (document, fold) in enumerate(zip(documents, labelled.folds(documents))):
            labels = document.get("labels", {}).get("headings")
            starts = [heading["first"] for heading in labels] if labels else [0, *document["boundaries"]]
            headings = [heading["phrases"] for heading in labels] if labels else [[] for _ in starts]
            titles = document.get("titles") or [""] * len(starts)
            # One Mandarin course has English titles, which hold none of its words.
            titles = [
                title if title and (HAN.search(title) or not is_mandarin) else phrases[0]
                for title, phrases in zip(titles, headings)
            ]
            words = LectureWords(tokens, number, vectors.of(document).vectors, roles)
            yield TitledLecture(is_mandarin, fold, words, starts, titles, headings)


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
            references = [set(content_stems(text)) for text in (title, title, *headings[:1])]
            targets.append(
                np.array([[np.mean([word <= stem_set for stem_set in references])] for word in stems]).reshape(-1, 1)
            )
            weights.append(MANDARIN_WEIGHT**lecture.is_mandarin)
    return _fit(rows, targets, weights)


def fit_phrases(training: Sequence[TitledLecture], words_model: Tables) -> Tables:
    """The outputs are a phrase's F1 against the title, and whether it is one of the headings."""
    rows, targets, weights = [], [], []
    for lecture in training:
        for first, end, title, headings in (chapter for chapter in lecture.chapters() if chapter[-1]):
            rows.append(title_phrases(lecture.words, first, end, lemma_probs(lecture.words, first, end, words_model)))
            texts = list(map(lecture.words.surface, rows[-1].first, rows[-1].last))
            heading_stems = list(map(content_stems, headings))
            pairs = [(content_f1(title, text), content_stems(text) in heading_stems) for text in texts]
            targets.append(np.array(pairs).reshape(-1, 2))
            weights.append(MANDARIN_WEIGHT**lecture.is_mandarin)
    return _fit(rows, targets, weights)


def fit(training: Sequence[TitledLecture]) -> TitleModels:
    words_model = fit_words(training)
    return TitleModels(words_model, fit_phrases(training, words_model))


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    all_lectures = list(titled_lectures(args.data))
    if not args.cross_validate:
        for name, model in fit(all_lectures)._asdict().items():
            labelled.ship(f"title_{name}", model)
        return
    scores: dict[str, list[float]] = defaultdict(list)
    for fold in range(labelled.FOLDS):
        models = fit([lecture for lecture in all_lectures if lecture.fold != fold])
        for lecture in (x for x in all_lectures if x.fold == fold):
            titles = chapter_titles(lecture.words, lecture.starts, models)
            scores["zh" if lecture.is_mandarin else "en"] += map(content_f1, lecture.titles, titles)
    print(
        "word F1, on the reference's chapters:",
        {name: round(100 * float(np.mean(f1s)), 1) for name, f1s in scores.items()},
    )


if __name__ == "__main__":
    main()
