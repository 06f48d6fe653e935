"""Edit records, and the log that stores them for each lecture. The records' field names are its JSON keys."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from asr.errors import RunError
from asr.files import write_atomically
from asr.transcript import Json, Seconds, format_time

LOG_FORMAT = 1
MAX_QUOTED_CHARACTERS = 40  # of an edit's text in a message


@dataclass(frozen=True)
class Anchor:
    """A passage of a transcript, given by its text and context so that it can be found in another transcript too."""

    before: str  # the left context; in both contexts, a line break separates two cues or sentences
    text: str
    after: str
    time: Seconds | None  # of its start; None in untimed text
    offset: int  # the number of tokens before it, which tells repeated passages apart


@dataclass(frozen=True)
class WordEdit:
    """Replace the anchored text, which is empty for an insertion. `text` includes the spaces around it."""

    anchor: Anchor
    text: str
    # For text at the boundary of two sentences, the one that it becomes part of. "neither" makes it a new sentence.
    joins: Literal["previous", "next", "neither"]
    script: str  # the Chinese script that the transcript was in


@dataclass(frozen=True)
class TimeEdit:
    """Give the anchored text a new start and end."""

    anchor: Anchor
    start: Seconds
    end: Seconds
    is_cue: bool  # False for a sentence of the JSON, which the captions may split into several cues


@dataclass(frozen=True)
class AddedCue:
    """Insert a cue, or a timed sentence of the JSON, that the user added."""

    text: str
    start: Seconds
    end: Seconds
    speaker: str | None
    is_cue: bool  # as in TimeEdit
    script: str  # as in WordEdit
    overlaps: bool  # it overlapped other speech when added, so it is inserted even where a transcript has words


@dataclass(frozen=True)
class SpeakerEdit:
    """Change the anchored text's speaker from `old` to `name`; with `everywhere`, in all that they say."""

    anchor: Anchor
    old: str | None
    name: str | None
    everywhere: bool


@dataclass(frozen=True)
class ChapterEdit:
    """Add, retitle or remove the chapter that starts at `position`."""

    position: int  # in whole seconds if `timed`, otherwise a sentence's index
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
    """A short description of the edit, for messages to the user."""

    def quoted(text: str | None) -> str:
        plain = " ".join((text or "").split())
        return f'"{plain[:MAX_QUOTED_CHARACTERS]}…"' if len(plain) > MAX_QUOTED_CHARACTERS else f'"{plain}"'

    match edit:
        case ChapterEdit():
            place = format_time(edit.position) if edit.timed else f"sentence {edit.position}"
            return f"the chapter {quoted(edit.title) + ' ' if edit.title else ''}at {place}"
        case AddedCue():
            return f"the cue {quoted(edit.text)} at {format_time(edit.start)}"
        case WordEdit():
            description = f"{quoted(edit.anchor.text)} to {quoted(edit.text)}"
        case TimeEdit():
            description = f"the times of {quoted(edit.anchor.text)}"
        case SpeakerEdit():
            description = f"the speaker {quoted(edit.name)}"
    return description if edit.anchor.time is None else f"{description} at {format_time(edit.anchor.time)}"


def _edit_to_json(edit: Edit) -> Json:
    return {"kind": next(kind for kind, record in _RECORD_TYPES.items() if isinstance(edit, record))} | asdict(edit)


def _edit_from_json(data: Json) -> Edit:
    fields = {name: Anchor(**value) if name == "anchor" else value for name, value in data.items() if name != "kind"}
    return _RECORD_TYPES[data["kind"]](**fields)  # type: ignore[arg-type]


class EditLog:
    """The edits to one recording or document, oldest first, in a file named by the digest of its content."""

    def __init__(self, work: Path, digest: str) -> None:
        self.path = work / "edits" / f"{digest}.json"

    def _read(self) -> tuple[list[Edit], str | None]:
        """The stored edits, and the id of the last batch that was appended."""
        try:
            data = json.loads(self.path.read_bytes())
            if data["format"] > LOG_FORMAT:
                raise RunError("its corrections were stored by a newer lecsum; upgrade to read them")
            return list(map(_edit_from_json, data["edits"])), data["last_batch"]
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
        """Add edits to the log.

        `batch` identifies their source. A repeat of the last batch is ignored, so a rerun after a crash adds nothing.
        """
        earlier, last_batch = self._read()
        if edits and batch != last_batch:
            data = {"format": LOG_FORMAT, "last_batch": batch, "edits": list(map(_edit_to_json, (*earlier, *edits)))}
            write_atomically(self.path, json.dumps(data, ensure_ascii=False, indent=1).encode(), durable=True)
