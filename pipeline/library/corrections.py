"""Collecting the user's edits from a library's output files into edit logs, and applying those logs."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from operator import eq

from asr.errors import InputError, RunError
from asr.speakers import with_roles
from asr.text import count_words
from asr.transcript import Transcript
from pipeline.edits.diff import find_edits, same_lecture
from pipeline.edits.readback import EDITABLE, Export, read_export
from pipeline.edits.records import ChapterEdit, Edit, EditLog, WordEdit, describe_edit
from pipeline.edits.replay import Corrected, replay
from pipeline.exports import captions
from pipeline.library.catalog import StoredLecture
from pipeline.runtime.faults import explain
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.names import suffix_of
from pipeline.storage.output_folder import NO_OWNER, OutputFolder
from pipeline.storage.serialize import to_json
from pipeline.transcripts.cache import TranscriptRef
from pipeline.transcripts.loader import TranscriptLoader

MAX_EDITS_SHOWN = 10  # in one message
MAX_UNREPORTED_DELETION_WORDS = 20  # the user is warned of edits that delete more, which may be an accident


def _full_text(transcript: Transcript) -> str:
    return " ".join(sentence.text for sentence in transcript.sentences)


def unplaced_note(edits: list[Edit]) -> str:
    """The message about edits that couldn't be located in a transcript; empty if there are none."""
    if not edits:
        return ""
    listed = ", ".join(map(describe_edit, edits[:MAX_EDITS_SHOWN])) + (", …" if len(edits) > MAX_EDITS_SHOWN else "")
    return f"{len(edits)} of your edits found no place in this transcript, kept but not used: {listed}"


class Corrections:
    """The edits to all lectures of a notes folder. A `digest` is that of a lecture's input, and selects its log."""

    def __init__(self, output: OutputFolder, loader: TranscriptLoader, say: Callable[[str], None]) -> None:
        self._output, self._loader, self._say = output, loader, say

    def log(self, digest: str) -> EditLog:
        return EditLog(self._output.work, digest)

    def version(self, digest: str) -> str | None:
        """A hash that changes whenever the lecture's edits do, or None if it has no log."""
        return self._output.digest(path) if (path := self.log(digest).path).exists() else None

    def edited_files(self, owner: str) -> list[str]:
        """The editable files that have changed since they were last read or written, oldest change first."""
        out = self._output.out
        names = (name for name in self._output.owned(owner) if suffix_of(name) in EDITABLE and (out / name).is_file())
        return sorted((n for n in names if not self._output.unchanged(n)), key=lambda n: (out / n).stat().st_mtime_ns)

    def _regenerated_baseline(self, ref: TranscriptRef, suffix: str, edited: Export) -> Export:
        """Regenerate what an output held before it was edited, for when no baseline is stored.

        Chapters can't be regenerated from the transcript, so they count as unedited.
        """
        transcript = with_roles(self._loader.load(ref))
        if suffix == ".json":
            return replace(read_export(to_json(transcript.to_json()), suffix), chapters=edited.chapters)
        if suffix in (".srt", ".vtt") and (cues := captions.make_captions(transcript)):
            return read_export((captions.srt if suffix == ".srt" else captions.vtt)(cues).encode(), suffix)
        return Export()

    def edits_in(self, name: str, content: bytes, digest: str, ref: TranscriptRef) -> list[Edit]:
        """The edits that `content` makes to the output `name`, which was made from the transcript `ref`.

        After a crash an output may have two baselines; the one that gives the fewest edits is used.
        """
        suffix = suffix_of(name)
        edited = read_export(content, suffix)
        baselines = [read_export(baseline, suffix) for baseline in self._output.baselines(name)]
        has_outline = any(isinstance(edit, ChapterEdit) for edit in self.log(digest).read())
        candidates = baselines or [self._regenerated_baseline(ref, suffix, edited)]
        return min((find_edits(baseline, edited, ref.script, has_outline) for baseline in candidates), key=len)

    def store_edits(
        self, name: str, digest: str, ref: TranscriptRef, is_user_edit: Callable[[Edit], bool] = bool
    ) -> str | None:
        """Store those of a file's new edits that pass `is_user_edit`, and make its content the baseline.

        If the file can't be used, return a message that says why; a later run tries it again.
        """
        try:
            content = (self._output.out / name).read_bytes()
            edits = list(filter(is_user_edit, self.edits_in(name, content, digest, ref)))
        except (InputError, RunError, PermissionError) as error:
            return f"the edits in {name} are not used: {explain(error)}"
        baseline_digests = [hashlib.sha256(baseline).hexdigest() for baseline in self._output.baselines(name)]
        self.log(digest).append(edits, fingerprint(name, baseline_digests, hashlib.sha256(content).hexdigest()))
        self._output.accept(name, content)
        if edits:
            deleted = sum(count_words(e.anchor.text) - count_words(e.text) for e in edits if isinstance(e, WordEdit))
            warning = ""
            if deleted > MAX_UNREPORTED_DELETION_WORDS:
                warning = f", which delete {deleted} words; put these back in the file to keep them"
            self._say(f"{self._output.out / name}: {len(edits)} edit{'s' * (len(edits) > 1)} stored{warning}")
        return None

    def collect(self, lecture: StoredLecture) -> Iterator[str]:
        """Store the edits in all the lecture's files. Yields a message for each file that can't be used."""
        if not lecture.ref:
            return
        for name in self.edited_files(lecture.id):
            if note := self.store_edits(name, lecture.digest, lecture.ref):
                yield note

    def carry_over(self, lecture: StoredLecture, digest: str, transcript: Transcript) -> None:
        """Copy a lecture's edits to the log of its input's new `digest`, unless `transcript` is a different lecture."""
        if not (edits := self.log(lecture.digest).read()) or not lecture.ref:
            return
        try:
            same = same_lecture(_full_text(self._loader.load(lecture.ref)), _full_text(transcript))
        except (InputError, RunError):
            same = True  # each edit is still used only where its words are found
        if same:
            existing = self.log(digest).read()
            common_prefix = sum(1 for _ in takewhile(bool, map(eq, edits, existing)))
            self.log(digest).append(edits[common_prefix:], fingerprint(lecture.digest, len(edits)))
            return
        self._say(f"{lecture.path}: this is another lecture now; the edits to the earlier one are kept, but not used")
        # Detach the edited files from the lecture, so that they aren't read as corrections of the new content.
        for name in self._output.owned(lecture.id):
            if not self._output.intact(name):
                self._output.assign(name, NO_OWNER)

    def apply(self, digest: str, ref: TranscriptRef, transcript: Transcript) -> Corrected:
        """Replay the lecture's edits on its transcript, then mark the lecturer and audience questions again."""
        corrected = replay(transcript, self.log(digest).read(), ref.script)
        return corrected._replace(transcript=with_roles(corrected.transcript))
