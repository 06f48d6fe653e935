"""Rebuilding the catalog's records from outputs that belong to no lecture in it.

This upgrades the notes of version 0.1, which had no catalog, and repairs a catalog that was damaged.
"""

import html
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from asr.documents.reader import DOCUMENT_SUFFIXES
from asr.documents.textfile import REPLACEMENT_CHARACTER
from asr.errors import InputError, RunError
from asr.text import count_words
from pipeline.edits.records import Edit, WordEdit
from pipeline.exports.document import Notes
from pipeline.inputs.discover import printable_name
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.corrections import Corrections
from pipeline.options import SCRIPTS, Recognition
from pipeline.storage.database import LEDGER_LOST_MESSAGE
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.names import COURSE_FILES, REEL, SEARCH_INDEX, stem_of, suffix_of, usual_name
from pipeline.storage.output_folder import NO_OWNER, OutputFolder
from pipeline.storage.results import SPEAKER_TURNS, TRANSCRIPTS
from pipeline.transcripts.cache import TranscriptRef, likely_keys, turns_key
from pipeline.transcripts.loader import TranscriptLoader

_FULL_TEXT_SUFFIXES = (".json", ".vtt", ".srt")  # the outputs that hold the whole text, fullest first
# Text that version 0.1 took for a sound label or a style tag, and dropped from captions, such as [MAX] or <b>.
_DROPPED_BY_VERSION_0_1 = re.compile(r"\[[A-Z][A-Z,\"'.-]{2,}\]|<[ibusvcIBUSVC]>")
_SPEAKER_BOUNDS = (None, *range(1, 9))  # the values of `min_speakers` and `max_speakers` to try when guessing a key
_MIN_RECOVERED_RATIO = 0.01  # so that a very short summary's ratio isn't rounded to 0


def _is_misreading(edit: Edit, is_not_utf8: bool) -> bool:
    """Whether a difference from a caption file comes from how version 0.1 read that file, and not from the user.

    That version took some program code for markup, and garbled the text of code pages that it didn't know.
    """
    if not isinstance(edit, WordEdit):
        return False
    old, new = ("".join(text.split()) for text in (edit.anchor.text, edit.text))
    old_ascii, new_ascii = (text.encode("ascii", "ignore") for text in (old, new))
    same_ascii = bool(old_ascii) and old_ascii == new_ascii
    garbled = is_not_utf8 and same_ascii and not old.isascii() and not new.isascii()
    return garbled or (old != new and html.unescape(_DROPPED_BY_VERSION_0_1.sub("", old)) == new)


class RecoverySources(NamedTuple):
    """What `recover` reads and updates."""

    output: OutputFolder
    catalog: Catalog
    loader: TranscriptLoader
    corrections: Corrections
    hash_inputs: Callable[[], Mapping[Path, str]]  # returns the digests of this run's files; called only if needed
    options: Recognition


class _Recovery:
    """Traces outputs back to their transcripts and inputs, through the origins and digests in the ledger."""

    def __init__(self, sources: RecoverySources) -> None:
        output, catalog, loader, corrections, hash_inputs, options = sources
        self._output, self._catalog, self._loader, self._corrections = output, catalog, loader, corrections
        self._options = options
        earlier_files = output.hashed_files()  # must be read before `hash_inputs` adds to them
        self._earlier_digests = {digest for _, digest in earlier_files}
        files = [*hash_inputs().items(), *earlier_files]
        # Both have earlier runs' files, latest first, and then this run's.
        self._files_by_name = defaultdict[str, list[tuple[Path, str]]](list)  # each path with its digest
        self._paths_by_digest = defaultdict[str, list[Path]](list)
        for path, digest in reversed(files):
            self._files_by_name[printable_name(path.name)].append((path, digest))
            self._paths_by_digest[digest].append(path)
        self._refs_by_origin = {
            ref.origin: ref
            for key in output.results.stored_keys(TRANSCRIPTS)
            for ref in (TranscriptRef(key, "", script=script) for script in SCRIPTS)
        }
        # Any hashed file may have been read as a document. `_document_ref` finds the suffix that "?" stands for.
        self._refs_by_origin |= {
            fingerprint(digest, None): TranscriptRef(digest, digest, "?") for digest in self._paths_by_digest
        }
        self._course_folders = set(output.finished_folders()) | {course.folder for course in catalog.courses.values()}

    def _document_ref(self, digest: str, language: str | None) -> TranscriptRef | None:
        """A reference to the document with this digest, if it has a stored copy or one can be made from its file."""
        for path in (path for path in self._paths_by_digest[digest] if path.suffix.lower() in DOCUMENT_SUFFIXES):
            with suppress(OSError, InputError):
                if self._loader.cache.document(digest).exists():
                    return TranscriptRef(digest, digest, path.suffix.lower(), language)
                if self._output.digest(path) == digest:
                    return self._loader.store_document(path, language)
        return None

    def _ref_for_origin(self, origin: str, language: str | None, digests: Sequence[str]) -> TranscriptRef | None:
        """The transcript that an output with this origin was made from, if it is still available.

        The origin of a document that was read with a language is tested only against `digests`.
        """
        if (ref := self._refs_by_origin.get(origin)) and not ref.suffix:
            return replace(ref, checksum=self._output.digest(self._output.results.path(TRANSCRIPTS, ref.key)))
        if ref:
            return self._document_ref(ref.key, None)
        matching = (digest for digest in digests if fingerprint(digest, language) == origin)
        return next((self._document_ref(digest, language) for digest in matching), None)

    def _find_turns_key(self, digest: str) -> str | None:
        """Find the key of a recording's stored speaker turns, by trying the likely bounds on the speaker count."""
        bounds = ((low, high) for low, high in product(_SPEAKER_BOUNDS, repeat=2) if not (low and high and low > high))
        guesses = (replace(self._options, speakers=True, min_speakers=low, max_speakers=high) for low, high in bounds)
        keys = (turns_key(digest, options) for options in guesses)
        return next(filter(partial(self._output.results.has, SPEAKER_TURNS), keys), None)

    def _read_notes(self, names: Sequence[str]) -> Notes | None:
        """Read the JSON among a lecture's outputs, preferring an intact one."""
        json_names = (name for name in names if suffix_of(name) == ".json")
        for name in sorted(json_names, key=lambda name: not self._output.intact(name)):
            with suppress(OSError, InputError):
                return Notes.read(self._output.out / name)
        return None

    def _ref_from_output(self, names: Sequence[str]) -> TranscriptRef | None:
        """Store the lecture's best output as its transcript, for when the original is lost. An intact one is best."""
        texts = [
            name for name in names if suffix_of(name) in _FULL_TEXT_SUFFIXES and (self._output.out / name).is_file()
        ]
        best = min(
            texts, key=lambda n: (not self._output.intact(n), _FULL_TEXT_SUFFIXES.index(suffix_of(n))), default=None
        )
        return self._loader.store_document(self._output.out / best, None) if best else None

    def _course_for(self, folder: str, root: Path, is_folder: bool) -> StoredCourse:
        """Find or create the course that has this output folder, and set its input folder to `root`."""
        course = next((c for c in self._catalog.courses.values() if c.folder == folder), None)
        course = course or StoredCourse("", folder, root, False)
        course.title = printable_name(root.name) or "course"
        course.path = root
        course.is_folder |= is_folder
        return course

    def _name_in_course(self, stem: str, notes: Notes | None) -> str:
        """The lecture's name without its course's folder."""
        if notes and f"/{stem}".endswith(f"/{notes.source}"):
            return notes.source
        first, _, rest = stem.partition("/")
        return rest if rest and first in self._course_folders else stem

    def _find_input(self, source: str, origin: str, ref: TranscriptRef, language: str | None) -> tuple[Path, str]:
        """The path and the digest of the input that an output with this origin was made from.

        Failing that, those of any hashed file with the lecture's name, or else a path that doesn't exist.
        """
        parts = PurePosixPath(source).parts
        # Files whose folders match the lecture's name too come first.
        candidates = sorted(self._files_by_name[parts[-1]], key=lambda pair: pair[0].parts[-len(parts) :] != parts)
        for path, digest in candidates:
            document_origins = fingerprint(digest, None), fingerprint(digest, language)
            if origin in document_origins or ref.key in likely_keys(digest, language, self._options):
                return path, digest
        return candidates[0] if candidates else (self._output.work.absolute() / "gone" / source, ref.key)

    def _store_old_edits(
        self, lecture: StoredLecture, origin: str, original: TranscriptRef | None, language: str | None
    ) -> Iterator[str]:
        """Store the edits in version 0.1's files, which have no baselines, and yield messages for the user.

        `origin` is that of the lecture's latest output, and `original` is its transcript, if that is still available.
        """
        output, corrections = self._output, self._corrections
        names = [name for name in output.owned(lecture.id) if not output.baselines(name)]
        edited = [name for name in corrections.edited_files(lecture.id) if name in names]
        already_read = [name for name in edited if output.digest(output.out / name) in self._earlier_digests]
        # Version 0.1 copied the edits that it had read into the other outputs, so an intact file may hold edits too.
        # The order is: edited files that 0.1 had read, then the intact file, then files that were edited since.
        intact = [name for name in names if suffix_of(name) in _FULL_TEXT_SUFFIXES and output.current(name, origin)]
        fullest = sorted(intact, key=lambda name: _FULL_TEXT_SUFFIXES.index(suffix_of(name)))[:1] if original else []
        for name in (*already_read, *fullest, *(name for name in edited if name not in already_read)):
            is_latest = output.origin(name) == origin
            base = original if is_latest else self._ref_for_origin(output.origin(name), language, [lecture.digest])
            base = base or (lecture.ref if is_latest and name not in already_read else None)
            if base and name in fullest:
                with suppress(InputError, RunError):
                    edits = corrections.edits_in(name, (output.out / name).read_bytes(), lecture.digest, base)
                    word_edits = [
                        edit for edit in filter(self._user_edit_filter(base), edits) if isinstance(edit, WordEdit)
                    ]
                    corrections.log(lecture.digest).append(word_edits, fingerprint("intact", name))
            elif base:
                if problem := corrections.store_edits(name, lecture.digest, base, self._user_edit_filter(base)):
                    yield problem
            elif is_latest and suffix_of(name) in _FULL_TEXT_SUFFIXES:
                # The output that serves as the lecture's transcript already contains these edits.
                output.accept(name, (output.out / name).read_bytes())
            elif not is_latest:
                output.assign(name, NO_OWNER)
                yield f"the edits in {name} are not used: the transcript that they were made to is gone"

    def _user_edit_filter(self, ref: TranscriptRef) -> Callable[[Edit], bool]:
        """A predicate that is true for the differences from this transcript that the user made."""
        if not ref.suffix:
            return bool
        content = self._loader.cache.document(ref.key).read_bytes()
        is_not_utf8 = REPLACEMENT_CHARACTER in content.decode(errors="replace")
        return lambda edit: not _is_misreading(edit, is_not_utf8)

    def add_lecture(self, stem: str, names: Sequence[str], owner: str | None) -> Iterator[str]:
        """Add a lecture to the catalog, given the names of its outputs, oldest first. Yields messages for the user."""
        output = self._output
        notes = self._read_notes(names)
        if not (texts := [name for name in names if not suffix_of(name).endswith(".mp3")]):
            return
        latest = max(reversed(texts), key=output.intact)  # the newest intact one, or else the newest
        origin = output.origin(latest)
        source = self._name_in_course(stem, notes)
        language = notes.transcript.language if notes else self._options.language
        same_name_digests = [digest for _, digest in self._files_by_name[PurePosixPath(source).name]]
        original = self._ref_for_origin(origin, language, same_name_digests)
        if not (ref := original or self._ref_from_output(names)):
            return
        path, digest = self._find_input(source, origin, ref, language)
        models_by_key = likely_keys(digest, language, self._options)
        if not ref.suffix:
            has_speakers = notes and any(sentence.speaker for sentence in notes.transcript.sentences)
            turns = self._find_turns_key(digest) if has_speakers else None
            original = ref = replace(ref, model=models_by_key.get(ref.key), turns=turns)
            if has_speakers and not ref.turns:  # only the output still has the speakers
                ref = self._ref_from_output(names) or ref
        depth = source.count("/")
        input_root = path.parents[: depth + 1][-1]
        course = self._course_for(stem.removesuffix(source).rstrip("/"), input_root, is_folder="/" in stem)
        summarized = bool(notes.ranking) if notes else output.wrote(output.out / course.name(SEARCH_INDEX))
        if summarized and not course.options:
            course.options = _infer_summary_options(notes, names)
        is_recording = path.suffix.lower() not in DOCUMENT_SUFFIXES
        lecture = StoredLecture(course.id, source, path, digest, is_recording, ref, summarized)
        lecture.beside = {suffix_of(name): name for name in texts if name != usual_name(name) and output.intact(name)}
        lecture.id = owner or lecture.id
        stored_keys = filter(partial(output.results.has, TRANSCRIPTS), models_by_key)
        lecture.history = list({digest, ref.key, ref.turns or ref.key, *stored_keys})
        for name in names:
            output.assign(name, lecture.id)
        yield from self._store_old_edits(lecture, origin, original, language)
        self._catalog.save(course)
        self._catalog.save(lecture)


def _infer_summary_options(notes: Notes | None, names: Sequence[str]) -> dict[str, object]:
    """Infer the options of `summarize` from a lecture's outputs, as far as they show them."""
    options: dict[str, object] = {"reel": REEL in map(suffix_of, names)}
    if notes and notes.summary:
        word_counts = [count_words(sentence.text) for sentence in notes.transcript.sentences]
        summary_words = sum(word_counts[line.sentence] for line in notes.summary)
        options["ratio"] = min(1, max(_MIN_RECOVERED_RATIO, round(summary_words / max(1, sum(word_counts)), 2)))
        options["compress"] = "auto" if any(line.kept is not None for line in notes.summary) else None
    return options


def recover(sources: RecoverySources) -> Iterator[str]:
    """Give every orphaned output an owner, adding lectures and courses to the catalog. Yields messages for the user."""
    output, catalog = sources.output, sources.catalog
    for file in catalog.damaged:
        yield f"{file} was damaged, and is rebuilt from the notes"
        file.unlink()
    if catalog.lectures and not any(output.owned(lecture_id) for lecture_id in catalog.lectures):
        yield f"{output.out}: {LEDGER_LOST_MESSAGE}"
    if not (orphans := output.orphans({*catalog.courses, *catalog.lectures})):
        return
    recovery = _Recovery(sources)
    names_by_stem = defaultdict[str, list[str]](list)
    for name in (name for name in orphans if os.path.lexists(output.out / name)):
        if suffix_of(name) and output.origin(name):
            names_by_stem[stem_of(name)].append(name)
    for stem, names in names_by_stem.items():
        yield from recovery.add_lecture(stem, names, orphans[names[0]])
    owners = {course.name(name): course.id for course in catalog.courses.values() for name in COURSE_FILES}
    for name in output.orphans({*catalog.courses, *catalog.lectures}):
        output.assign(name, owners.get(usual_name(name), NO_OWNER))
