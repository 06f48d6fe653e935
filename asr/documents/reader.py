"""Captions, plain text and our JSON as transcripts, without recognition."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from asr.documents.caption_words import caption_sentences, cue_words, phrase_words
from asr.documents.cues import TIMING, by_language, styled_cues, timed_cues, unrolled
from asr.documents.textfile import REPLACEMENT_CHARACTER, read_text
from asr.errors import InputError
from asr.text import guess_language
from asr.transcript import Sentence, Transcript, Word

CAPTIONS = (".srt", ".vtt", ".ass", ".ssa")
DOCUMENTS = (*CAPTIONS, ".txt", ".json")


def read_document(path: Path, language: str | None = None, suffix: str | None = None) -> Transcript:
    """`suffix` gives the format of a file whose name doesn't."""
    text, suffix = read_text(path), suffix or path.suffix.lower()
    damaged, text = text.count(REPLACEMENT_CHARACTER), text.replace(REPLACEMENT_CHARACTER, "")
    if not text.strip():
        raise InputError("the file is empty")
    if suffix == ".json":
        try:
            transcript = Transcript.from_json(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None
    elif suffix in CAPTIONS or TIMING.search(text):
        cues = styled_cues(text) if suffix in (".ass", ".ssa") else timed_cues(text)
        if not cues and not text.lstrip().startswith("WEBVTT"):
            raise InputError("no captions found: a caption needs a line such as 00:00:01,000 --> 00:00:04,000")
        cues.sort(key=lambda cue: cue.start)
        sentences = [s for run in by_language(unrolled(cues)) for s in caption_sentences(cue_words(run))]
        transcript = Transcript(tuple(sorted(sentences, key=lambda sentence: sentence.start or 0.0)))
    else:
        transcript = Transcript(tuple(s for paragraph in re.split(r"\n\s*\n", text) for s in _untimed(paragraph)))
    language = language or transcript.language or guess_language(" ".join(s.text for s in transcript.sentences))
    warnings = [f"damaged or cut off: {damaged} unreadable character{'s' * (damaged > 1)} left out"] if damaged else []
    return replace(transcript, language=language, warnings=(*transcript.warnings, *warnings))


def _untimed(paragraph: str) -> Iterator[Sentence]:
    lines = [list(phrase_words(" ".join(line.split()))) for line in paragraph.splitlines()]
    said = ((Word(w), None, ends or i == len(line)) for line in lines for i, (w, ends) in enumerate(line, 1))
    return (replace(sentence, words=()) for sentence in caption_sentences(said))
