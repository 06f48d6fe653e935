"""Edit records, and the log in which a lecture's are stored."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from asr.errors import RunError
from asr.files import write_atomically
from asr.transcript import Json, Seconds, format_time

LOG_FORMAT = 1


@dataclass(frozen=True)
class Anchor:
    """A stretch of a transcript, given by its text and context so that it can be found in another transcript too."""

    before: str  # a line break in the context marks the edge of a cue
    text: str
    after: str
    time: Seconds | None
    offset: int  # tokens before it, which tells repeated passages apart


@dataclass(frozen=True)
class WordEdit:
    """Replace the anchored text, which is empty for an insertion. `text` has the spaces that go around it."""

    anchor: Anchor
    text: str
    joins: Literal["previous", "next", "neither"]  # between two sentences, the one that takes the text
    script: str  # the Chinese script that the transcript was in


@dataclass(frozen=True)
class TimeEdit:
    anchor: Anchor
    start: Seconds
    end: Seconds
    is_cue: bool  # else it is a sentence, which captions may divide


@dataclass(frozen=True)
class AddedCue:
    text: str
    start: Seconds
    end: Seconds
    speaker: str | None
    is_cue: bool
    script: str
    overlaps: bool  # it was added over other speech, so speech at its time is no sign that a transcript has it


@dataclass(frozen=True)
class SpeakerEdit:
    """Name the speaker of the anchored text, there only or `everywhere` that they speak."""

    anchor: Anchor
    old: str | None
    name: str | None
    everywhere: bool


@dataclass(frozen=True)
class ChapterEdit:
    """A chapter starts at this second, or no longer does. Text without times counts sentences instead."""

    position: int
    timed: bool
    title: str | None = None  # None leaves the title to lecsum
    removed: bool = False


Edit = WordEdit | TimeEdit | AddedCue | SpeakerEdit | ChapterEdit
_RECORD_TYPES: dict[str, type[Edit]] = {
    "words": WordEdit,
    "times": TimeEdit,
    "cue": AddedCue,
    "speaker": SpeakerEdit,
    "chapter": ChapterEdit,
}


def describe_edit(edit: Edit) -> str:
    """The edit in a few words, for the user."""

    def quoted(text: str | None) -> str:
        plain = " ".join((text or "").split())
        return f'"{plain[:40]}…"' if len(plain) > 40 else f'"{plain}"'

    match edit:
        case ChapterEdit():
            place = format_time(edit.position) if edit.timed else f"sentence {edit.position}"
            return f"the chapter {quoted(edit.title) + ' ' if edit.title else ''}at {place}"
        case AddedCue():
            return f"the cue {quoted(edit.text)} at {format_time(edit.start)}"
        case WordEdit():
            what = f"{quoted(edit.anchor.text)} to {quoted(edit.text)}"
        case TimeEdit():
            what = f"the times of {quoted(edit.anchor.text)}"
        case SpeakerEdit():
            what = f"the speaker {quoted(edit.name)}"
    return what if edit.anchor.time is None else f"{what} at {format_time(edit.anchor.time)}"


def _to_json(edit: Edit) -> Json:
    return {"kind": next(kind for kind, record in _RECORD_TYPES.items() if isinstance(edit, record))} | asdict(edit)


def _from_json(data: Json) -> Edit:
    fields = {name: Anchor(**value) if name == "anchor" else value for name, value in data.items() if name != "kind"}
    return _RECORD_TYPES[data["kind"]](**fields)  # type: ignore[arg-type]


class EditLog:
    """The edits to one recording or document, oldest first, in a file named by the digest of its content."""

    def __init__(self, work: Path, digest: str) -> None:
        self.path = work / "edits" / f"{digest}.json"

    def _read(self) -> tuple[list[Edit], str | None]:
        try:
            data = json.loads(self.path.read_bytes())
            if data["format"] > LOG_FORMAT:
                raise RunError("its corrections were stored by a newer lecsum; upgrade to read them")
            return list(map(_from_json, data["edits"])), data["last_batch"]
        except FileNotFoundError:
            return [], None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RunError(
                f"the record of its corrections, .lecsum/edits/{self.path.name}, is damaged; "
                "restore it from a backup, or move it away to go on without it"
            ) from None

    def read(self) -> list[Edit]:
        return self._read()[0]

    def append(self, edits: Sequence[Edit], batch: str) -> None:
        """`batch` names where the edits came from, so that offering them again after a crash adds nothing."""
        earlier, last_batch = self._read()
        if edits and batch != last_batch:
            data = {"format": LOG_FORMAT, "last_batch": batch, "edits": list(map(_to_json, (*earlier, *edits)))}
            write_atomically(self.path, json.dumps(data, ensure_ascii=False, indent=1).encode(), durable=True)
