"""Reading a file of captions, plain text or our JSON as a transcript."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from asr.documents.caption_words import caption_sentences, cue_words, phrase_words
from asr.documents.cues import TIMING_LINE, split_bilingual, srt_or_vtt_cues, substation_cues, without_rolling_repeats
from asr.documents.textfile import REPLACEMENT_CHARACTER, read_text
from asr.errors import InputError
from asr.langid import guess_language
from asr.transcript import Sentence, Transcript, Word

CAPTION_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
DOCUMENT_SUFFIXES = (*CAPTION_SUFFIXES, ".txt", ".json")


def read_document(path: Path, language: str | None = None, suffix: str | None = None) -> Transcript:
    """Read a document as a transcript, or raise `InputError`.

    `language` overrides the stored or guessed language. `suffix` gives the format of a file whose name doesn't.
    """
    text = read_text(path)
    suffix = suffix or path.suffix.lower()
    unreadable = text.count(REPLACEMENT_CHARACTER)
    text = text.replace(REPLACEMENT_CHARACTER, "")
    if not text.strip():
        raise InputError("the file is empty")
    if suffix == ".json":
        try:
            transcript = Transcript.from_json(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None
    elif suffix in CAPTION_SUFFIXES or TIMING_LINE.search(text):
        cues = substation_cues(text) if suffix in (".ass", ".ssa") else srt_or_vtt_cues(text)
        if not cues and not text.lstrip().startswith("WEBVTT"):
            raise InputError("no captions found: a caption needs a line such as 00:00:01,000 --> 00:00:04,000")
        cues.sort(key=lambda cue: cue.start)
        cues_by_language = split_bilingual(without_rolling_repeats(cues))
        sentences = [s for language_cues in cues_by_language for s in caption_sentences(cue_words(language_cues))]
        transcript = Transcript(tuple(sorted(sentences, key=lambda sentence: sentence.start or 0.0)))
    else:
        paragraphs = re.split(r"\n\s*\n", text)
        transcript = Transcript(tuple(s for paragraph in paragraphs for s in _paragraph_sentences(paragraph)))
    language = language or transcript.language or guess_language(" ".join(s.text for s in transcript.sentences))
    warnings = []
    if unreadable:
        warnings.append(f"damaged or cut off: {unreadable} unreadable character{'s' * (unreadable > 1)} left out")
    return replace(transcript, language=language, warnings=(*transcript.warnings, *warnings))


def _paragraph_sentences(paragraph: str) -> Iterator[Sentence]:
    """Split a paragraph of plain text into sentences, without times or words. A line's end also ends a phrase."""
    lines = [list(phrase_words(" ".join(line.split()))) for line in paragraph.splitlines()]
    caption_words = (
        (Word(text), None, ends_phrase or number == len(line))
        for line in lines
        for number, (text, ends_phrase) in enumerate(line, 1)
    )
    return (replace(sentence, words=()) for sentence in caption_sentences(caption_words))
