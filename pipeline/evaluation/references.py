"""People's references for a lecture, in the layout that docs/research.md describes."""

import glob
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from asr.documents.reader import read_document
from asr.documents.textfile import read_text
from asr.errors import InputError, UsageError, cause
from asr.transcript import Json, Transcript
from pipeline.inputs.termlist import read_terms
from summarize.retrieval.matching import plain_units

_REFERENCE_SUFFIXES = (".json", ".srt", ".vtt", ".txt")


@dataclass(frozen=True)
class Reference:
    transcript: Transcript | None = None
    extractive: list[list[int]] = field(default_factory=list)  # the sentences that each person picked
    judged: list[int] | None = None  # the sentences that they could pick from, if not all
    abstracts: list[str] = field(default_factory=list)
    key_terms: list[str] = field(default_factory=list)
    boundaries: list[int] | None = None
    compressions: dict[int, list[str]] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)  # of the transcript

    @cached_property
    def sentence_words(self) -> list[list[str]]:
        return [plain_units(sentence.text) for sentence in self.transcript.sentences] if self.transcript else []

    @property
    def summaries(self) -> list[list[str]]:
        """What ROUGE compares with: people's abstracts, or else the sentences that they picked."""
        words = self.sentence_words
        return list(map(plain_units, self.abstracts)) or [
            [w for i in sorted(own) for w in words[i]] for own in self.extractive
        ]


def _labels(data: Json, count: int) -> Json:
    def numbers(name: str, values: object, top: int = count - 1) -> list[int]:
        if not isinstance(values, list) or not all(type(i) is int and 0 <= i <= top for i in values):
            raise InputError(f'"{name}" must hold sentence numbers from 0 to {top}')
        return values

    def texts(name: str, values: object) -> list[str]:
        values = [values] if isinstance(values, str) else values or []
        if not isinstance(values, list) or not all(isinstance(text, str) for text in values):
            raise InputError(f'"{name}" must be a list of strings')
        return [text for text in values if text.strip()]

    picks = data.get("extractive") or []
    spans = data.get("labelled_spans")
    return {
        "extractive": [
            numbers("extractive", own) for own in (picks if picks and isinstance(picks[0], list) else [picks]) if own
        ],
        "judged": [i for span in spans for i in range(*numbers("labelled_spans", span, count))] if spans else None,
        "abstracts": texts("abstractive", data.get("abstractive")),
        "key_terms": texts("keyterms", data.get("keyterms")),
        "boundaries": numbers("boundaries", data["boundaries"], count) if data.get("boundaries") else None,
        "compressions": {
            i: texts("compressions", s["compressions"])
            for i, s in enumerate(data.get("sentences", []))
            if s.get("compressions")
        },
    }


def _read(base: Path, sources: list[Path]) -> Reference:
    found: Json = {}
    path = base
    try:
        if sources and (path := sources[0]).suffix != ".json":
            found["transcript"] = read_document(path)
        elif sources:
            data = json.loads(read_text(path))
            found["transcript"] = read_document(path) if "sentences" in data else None
            found |= _labels(data, len(data.get("sentences", [])))
        for path in sorted(base.parent.glob(glob.escape(base.name) + ".summary*.txt")):
            found["abstracts"] = [*found.get("abstracts", []), read_text(path)]
        if (path := base.with_name(base.name + ".terms.txt")).is_file():
            found["key_terms"] = list(read_terms(path))
    except (InputError, OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None
    return Reference(**found, path=sources[0] if found.get("transcript") else None)


def find_reference(folder: Path, source: str) -> Reference | None:
    """For week1/talk.mp4, files named week1/talk.mp4.* or week1/talk.*, or else talk.* at the top."""
    name = PurePosixPath(source)
    for base in (folder / name, folder / name.with_suffix(""), folder / name.stem):
        sources = [path for suffix in _REFERENCE_SUFFIXES if (path := base.with_name(base.name + suffix)).is_file()]
        if (reference := _read(base, sources)) != Reference():
            return reference
    return None
