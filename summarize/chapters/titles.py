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
    """Join the best terms that share no word."""
    used_lemmas, names = set[int](), list[str]()
    for term, lemmas in terms:
        if len(names) < TITLE_TERMS and not lemmas & used_lemmas:
            used_lemmas |= lemmas
            names.append(term.term)
    [(language, sentences)] = Counter(tokens.languages[first:end]).most_common(1)
    writing = writing_for(language) if 2 * sentences > end - first else DEFAULT_WRITING
    title = writing.list_separator.join(names) or tokens.sentences[first].text[:MAX_OPENING_CHARACTERS]
    return title[:1].upper() + title[1:] if title.split(" ")[0].islower() else title


def titled_chapters(
    tokens: TokenTable, lister: TermLister, starts: np.ndarray, lecture: int, outline: Sequence[FixedChapter]
) -> list[Chapter]:
    """One lecture's chapters. `starts` has the first sentences of the course's, and `outline` what the user set."""
    opening, closing = tokens.lecture_offsets[lecture : lecture + 2]
    chapters = []
    for first, end in pairwise([*starts[slice(*starts.searchsorted([opening, closing]))].tolist(), closing]):
        terms = lister.chapter_terms(first, end)
        chapters.append(Chapter(int(first - opening), _title(tokens, terms, first, end), [t.key_term for t in terms]))
    for number, fixed in enumerate(outline):
        chapters[number] = replace(chapters[number], title=fixed.title or chapters[number].title, start=fixed.start)
    return chapters
