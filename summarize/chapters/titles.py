"""Titling chapters by their key terms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from asr.language import DEFAULT_WRITING, writing_for
from summarize.notes import Chapter, FixedChapter
from summarize.terms.lists import ChapterTerm, TermLister
from summarize.tokens import TokenTable

TITLE_TERMS = 3
MAX_OPENING_CHARACTERS = 40  # of the first sentence, which is the title of a chapter without terms


def _title(tokens: TokenTable, terms: Sequence[ChapterTerm], first: int, end: int) -> str:
    """Title the sentences from `first` to `end` by joining their best terms that have no lemma in common."""
    used_lemmas = set[int]()
    names = list[str]()
    for term, lemmas in terms:
        if len(names) < TITLE_TERMS and not lemmas & used_lemmas:
            used_lemmas |= lemmas
            names.append(term.term)
    [(language, sentence_count)] = Counter(tokens.languages[first:end]).most_common(1)
    is_majority = 2 * sentence_count > end - first
    writing = writing_for(language) if is_majority else DEFAULT_WRITING
    title = writing.list_separator.join(names) or tokens.sentences[first].text[:MAX_OPENING_CHARACTERS]
    return title[:1].upper() + title[1:] if title.split(" ")[0].islower() else title


def titled_chapters(
    tokens: TokenTable, lister: TermLister, starts: np.ndarray, lecture: int, outline: Sequence[FixedChapter]
) -> list[Chapter]:
    """Return one lecture's chapters, with their titles and key terms.

    `starts` has the first sentence of every chapter of the course. Titles and times in the user's `outline` are kept.
    """
    lecture_first, lecture_end = tokens.lecture_offsets[lecture : lecture + 2]
    starts_in_lecture = starts[slice(*starts.searchsorted([lecture_first, lecture_end]))].tolist()
    chapters = []
    for first, end in pairwise([*starts_in_lecture, lecture_end]):
        terms = lister.chapter_terms(first, end)
        title = _title(tokens, terms, first, end)
        chapters.append(Chapter(int(first - lecture_first), title, [term.key_term for term in terms]))
    for number, fixed in enumerate(outline):
        chapters[number] = replace(chapters[number], title=fixed.title or chapters[number].title, start=fixed.start)
    return chapters
