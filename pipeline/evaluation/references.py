"""Reading a lecture's reference transcript and labels, in the layout that docs/research.md describes."""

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

_REFERENCE_SUFFIXES = (".json", ".srt", ".vtt", ".txt")  # of a reference transcript, in order of preference


@dataclass(frozen=True)
class Reference:
    """What a lecture's notes are scored against. Any part may be missing. Sentence indices are into `transcript`."""

    transcript: Transcript | None = None
    extractive: list[list[int]] = field(default_factory=list)  # the sentences that each person picked
    judged: list[int] | None = None  # the sentences that they could pick from, if not all
    abstracts: list[str] = field(default_factory=list)  # summaries that people wrote
    key_terms: list[str] = field(default_factory=list)
    boundaries: list[int] | None = None  # the first sentences of new topics
    compressions: dict[int, list[str]] = field(default_factory=dict)  # people's shortened versions, by sentence
    path: Path | None = field(default=None, compare=False)  # the file that `transcript` was read from

    @cached_property
    def sentence_words(self) -> list[list[str]]:
        """The normalized words of each sentence."""
        return [plain_units(sentence.text) for sentence in self.transcript.sentences] if self.transcript else []

    @property
    def summaries(self) -> list[list[str]]:
        """The words of each reference summary for ROUGE: people's abstracts, or else the sentences that they picked."""
        sentence_words = self.sentence_words
        return list(map(plain_units, self.abstracts)) or [
            [word for i in sorted(picked) for word in sentence_words[i]] for picked in self.extractive
        ]


def _parse_labels(data: Json, sentence_count: int) -> Json:
    """Validate the labels in a reference's JSON, and return them as fields of `Reference`."""

    def indices(name: str, values: object, highest: int = sentence_count - 1) -> list[int]:
        if not isinstance(values, list) or not all(type(i) is int and 0 <= i <= highest for i in values):
            raise InputError(f'"{name}" must hold sentence numbers from 0 to {highest}')
        return values

    def texts(name: str, values: object) -> list[str]:
        values = [values] if isinstance(values, str) else values or []
        if not isinstance(values, list) or not all(isinstance(text, str) for text in values):
            raise InputError(f'"{name}" must be a list of strings')
        return [text for text in values if text.strip()]

    picks = data.get("extractive") or []
    picks_by_person = picks if picks and isinstance(picks[0], list) else [picks]  # a flat list is one person's
    spans = data.get("labelled_spans")
    if spans and not (isinstance(spans, list) and all(isinstance(span, list) and len(span) == 2 for span in spans)):
        raise InputError('"labelled_spans" must hold pairs of a first sentence and an end')
    return {
        "extractive": [indices("extractive", picked) for picked in picks_by_person if picked],
        "judged": (
            [i for span in spans for i in range(*indices("labelled_spans", span, sentence_count))] if spans else None
        ),
        "abstracts": texts("abstractive", data.get("abstractive")),
        "key_terms": texts("keyterms", data.get("keyterms")),
        "boundaries": indices("boundaries", data["boundaries"], sentence_count) if data.get("boundaries") else None,
        "compressions": {
            i: texts("compressions", sentence["compressions"])
            for i, sentence in enumerate(data.get("sentences", []))
            if sentence.get("compressions")
        },
    }


def _read_reference(base: Path, transcript_paths: list[Path]) -> Reference:
    """Read the first of `transcript_paths`, if any, and the files `base`.summary*.txt and `base`.terms.txt."""
    fields: Json = {}
    path = base  # always the file being read, so that an error can name it
    try:
        if transcript_paths and (path := transcript_paths[0]).suffix != ".json":
            fields["transcript"] = read_document(path)
        elif transcript_paths:
            data = json.loads(read_text(path))
            fields["transcript"] = read_document(path) if "sentences" in data else None
            fields |= _parse_labels(data, len(data.get("sentences", [])))
        for path in sorted(base.parent.glob(glob.escape(base.name) + ".summary*.txt")):
            fields["abstracts"] = [*fields.get("abstracts", []), read_text(path)]
        if (path := base.with_name(base.name + ".terms.txt")).is_file():
            fields["key_terms"] = list(read_terms(path))
    except (InputError, OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None
    return Reference(**fields, path=transcript_paths[0] if fields.get("transcript") else None)


def find_reference(folder: Path, source: str) -> Reference | None:
    """Read a lecture's reference from `folder`, or return None if it has none there.

    For the source week1/talk.mp4, this tries the files week1/talk.mp4.*, then week1/talk.*, then talk.*.
    """
    name = PurePosixPath(source)
    for base in (folder / name, folder / name.with_suffix(""), folder / name.stem):
        paths = [path for suffix in _REFERENCE_SUFFIXES if (path := base.with_name(base.name + suffix)).is_file()]
        if (reference := _read_reference(base, paths)) != Reference():
            return reference
    return None
