"""Listing in the catalog the lectures whose outputs it doesn't know.

That opens the notes of version 0.1, which had no catalog, and mends a catalog that was damaged.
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

from asr.documents.reader import DOCUMENTS
from asr.documents.textfile import REPLACEMENT_CHARACTER
from asr.errors import InputError, RunError
from asr.text import count_words
from pipeline.edits.records import Edit, WordEdit
from pipeline.exports.document import Notes
from pipeline.inputs.discover import printable_name
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.corrections import Corrections
from pipeline.options import SCRIPTS, Recognition
from pipeline.storage.database import LEDGER_LOST
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.names import COURSE_FILES, REEL, SEARCH_INDEX, stem_of, suffix_of, usual_name
from pipeline.storage.output_folder import NOBODY, OutputFolder
from pipeline.storage.results import SPEAKER_TURNS, TRANSCRIPTS
from pipeline.transcripts.cache import TranscriptRef, likely_keys, turns_key
from pipeline.transcripts.loader import TranscriptLoader

_FULL_TEXT_SUFFIXES = (".json", ".vtt", ".srt")  # the outputs that hold the whole text, fullest first
_ONCE_DROPPED = re.compile(r"\[[A-Z][A-Z,\"'.-]{2,}\]|<[ibusvcIBUSVC]>")
_SPEAKER_BOUNDS = (None, *range(1, 9))


def _is_misreading(edit: Edit, other_code_page: bool) -> bool:
    """Whether a difference from a caption file is what version 0.1 made of code, or of a code page it didn't know."""
    if not isinstance(edit, WordEdit):
        return False
    old, new = ("".join(text.split()) for text in (edit.anchor.text, edit.text))
    plain = {text.encode("ascii", "ignore") for text in (old, new)}
    garbled = other_code_page and len(plain) == 1 and any(plain) and not old.isascii() and not new.isascii()
    return garbled or (old != new and html.unescape(_ONCE_DROPPED.sub("", old)) == new)


class Sources(NamedTuple):
    """What a recovery draws on."""

    output: OutputFolder
    catalog: Catalog
    loader: TranscriptLoader
    corrections: Corrections
    inputs: Callable[[], Mapping[Path, str]]  # gives this run's files with their digests
    options: Recognition


class _Recovery:
    def __init__(self, sources: Sources) -> None:
        output, catalog, loader, corrections, inputs, options = sources
        self._output, self._catalog, self._loader, self._corrections = output, catalog, loader, corrections
        self._options = options
        earlier = output.hashed_files()  # before this run adds its own
        self._digests_seen = {digest for _, digest in earlier}
        files = [*inputs().items(), *earlier]
        self._seen = defaultdict[str, list[tuple[Path, str]]](list)  # by file name, the latest first
        self._paths = defaultdict[str, list[Path]](list)  # by digest
        for path, digest in reversed(files):
            self._seen[printable_name(path.name)].append((path, digest))
            self._paths[digest].append(path)
        self._origins = {
            ref.origin: ref
            for key in output.results.stored_keys(TRANSCRIPTS)
            for ref in (TranscriptRef(key, "", script=s) for s in SCRIPTS)
        }
        self._origins |= {fingerprint(digest, None): TranscriptRef(digest, digest, "?") for digest in self._paths}
        self._folders = set(output.finished_folders()) | {course.folder for course in catalog.courses.values()}

    def _document(self, digest: str, language: str | None) -> TranscriptRef | None:
        for path in (path for path in self._paths[digest] if path.suffix.lower() in DOCUMENTS):
            with suppress(OSError, InputError):
                if self._loader.cache.document(digest).exists():
                    return TranscriptRef(digest, digest, path.suffix.lower(), language)
                if self._output.digest(path) == digest:
                    return self._loader.keep_document(path, language)
        return None

    def _ref(self, origin: str, language: str | None, digests: Sequence[str]) -> TranscriptRef | None:
        """The transcript that an output was made from, if it can still be had."""
        if (ref := self._origins.get(origin)) and not ref.suffix:
            return replace(ref, checksum=self._output.digest(self._output.results.path(TRANSCRIPTS, ref.key)))
        if ref:
            return self._document(ref.key, None)
        return next((self._document(d, language) for d in digests if fingerprint(d, language) == origin), None)

    def _turns(self, digest: str) -> str | None:
        bounds = ((low, high) for low, high in product(_SPEAKER_BOUNDS, repeat=2) if not (low and high and low > high))
        options = (replace(self._options, speakers=True, min_speakers=low, max_speakers=high) for low, high in bounds)
        return next(
            filter(partial(self._output.results.has, SPEAKER_TURNS), (turns_key(digest, own) for own in options)), None
        )

    def _notes(self, names: Sequence[str]) -> Notes | None:
        for name in sorted((n for n in names if suffix_of(n) == ".json"), key=lambda n: not self._output.intact(n)):
            with suppress(OSError, InputError):
                return Notes.read(self._output.out / name)
        return None

    def _from_output(self, names: Sequence[str]) -> TranscriptRef | None:
        """When nothing else is left of a lecture, its own output is its transcript."""
        texts = [
            name for name in names if suffix_of(name) in _FULL_TEXT_SUFFIXES and (self._output.out / name).is_file()
        ]
        best = min(
            texts, key=lambda n: (not self._output.intact(n), _FULL_TEXT_SUFFIXES.index(suffix_of(n))), default=None
        )
        return self._loader.keep_document(self._output.out / best, None) if best else None

    def _course(self, folder: str, root: Path, is_folder: bool) -> StoredCourse:
        course = next((c for c in self._catalog.courses.values() if c.folder == folder), None)
        course = course or StoredCourse("", folder, root, False)
        course.title, course.path = printable_name(root.name) or "course", root
        course.is_folder |= is_folder
        return course

    def _source(self, stem: str, notes: Notes | None) -> str:
        """The lecture's name without its course's folder."""
        if notes and f"/{stem}".endswith(f"/{notes.source}"):
            return notes.source
        first, _, rest = stem.partition("/")
        return rest if rest and first in self._folders else stem

    def _input(self, source: str, origin: str, ref: TranscriptRef, language: str | None) -> tuple[Path, str]:
        """The path and the digest of the file that an output with this origin was made from."""
        parts = PurePosixPath(source).parts
        seen = sorted(self._seen[parts[-1]], key=lambda pair: pair[0].parts[-len(parts) :] != parts)
        for path, digest in seen:
            as_document = fingerprint(digest, None), fingerprint(digest, language)
            if origin in as_document or ref.key in likely_keys(digest, language, self._options):
                return path, digest
        return seen[0] if seen else (self._output.work.absolute() / "gone" / source, ref.key)

    def _take_edits(
        self, lecture: StoredLecture, origin: str, original: TranscriptRef | None, language: str | None
    ) -> Iterator[str]:
        """Store the edits in version 0.1's files, which have no baselines. `origin` is that of the latest."""
        output, corrections = self._output, self._corrections
        names = [name for name in output.owned(lecture.id) if not output.baselines(name)]
        edited = [name for name in corrections.edited_files(lecture.id) if name in names]
        seen = [name for name in edited if output.digest(output.out / name) in self._digests_seen]
        # It took an edited file for its own once it would have written the same, so an intact one may hold edits too.
        # That one has the edits that it had read, as it joined them, so it comes after those and before newer ones.
        intact = [name for name in names if suffix_of(name) in _FULL_TEXT_SUFFIXES and output.current(name, origin)]
        fullest = sorted(intact, key=lambda name: _FULL_TEXT_SUFFIXES.index(suffix_of(name)))[:1] if original else []
        for name in (*seen, *fullest, *(name for name in edited if name not in seen)):
            is_latest = output.origin(name) == origin
            base = original if is_latest else self._ref(output.origin(name), language, [lecture.digest])
            base = base or (lecture.ref if is_latest and name not in seen else None)
            if base and name in fullest:
                with suppress(InputError, RunError):
                    edits = corrections.edits_in(name, (output.out / name).read_bytes(), lecture.digest, base)
                    words = [edit for edit in filter(self._users(base), edits) if isinstance(edit, WordEdit)]
                    corrections.log(lecture.digest).append(words, fingerprint("intact", name))
            elif base:
                yield from filter(None, [corrections.take(name, lecture.digest, base, self._users(base))])
            elif (
                is_latest and suffix_of(name) in _FULL_TEXT_SUFFIXES
            ):  # the output that stands for the transcript has these
                output.accept(name, (output.out / name).read_bytes())
            elif not is_latest:
                output.assign(name, NOBODY)
                yield f"the edits in {name} are not used: the transcript that they were made to is gone"

    def _users(self, ref: TranscriptRef) -> Callable[[Edit], bool]:
        """Tells which differences from this transcript the user made."""
        if not ref.suffix:
            return bool
        other_code_page = REPLACEMENT_CHARACTER in self._loader.cache.document(ref.key).read_bytes().decode(
            errors="replace"
        )
        return lambda edit: not _is_misreading(edit, other_code_page)

    def lecture(self, stem: str, names: Sequence[str], owner: str | None) -> Iterator[str]:
        """List one lecture, given its outputs, oldest first. Gives messages for the user."""
        output, notes = self._output, self._notes(names)
        if not (texts := [name for name in names if not suffix_of(name).endswith(".mp3")]):
            return
        origin = output.origin(max(reversed(texts), key=output.intact))
        source = self._source(stem, notes)
        language = notes.transcript.language if notes else self._options.language
        original = self._ref(origin, language, [digest for _, digest in self._seen[PurePosixPath(source).name]])
        if not (ref := original or self._from_output(names)):
            return
        path, digest = self._input(source, origin, ref, language)
        keys = likely_keys(digest, language, self._options)
        if not ref.suffix:
            has_speakers = notes and any(sentence.speaker for sentence in notes.transcript.sentences)
            original = ref = replace(ref, model=keys.get(ref.key), turns=self._turns(digest) if has_speakers else None)
            if has_speakers and not ref.turns:
                ref = self._from_output(names) or ref
        depth = source.count("/")
        course = self._course(stem.removesuffix(source).rstrip("/"), path.parents[: depth + 1][-1], "/" in stem)
        summarized = bool(notes.ranking) if notes else output.wrote(output.out / course.name(SEARCH_INDEX))
        if summarized and not course.options:
            course.options = _options(notes, names)
        lecture = StoredLecture(course.id, source, path, digest, path.suffix.lower() not in DOCUMENTS, ref, summarized)
        lecture.beside = {suffix_of(name): name for name in texts if name != usual_name(name) and output.intact(name)}
        lecture.id = owner or lecture.id
        lecture.history = list(
            {digest, ref.key, ref.turns or ref.key, *filter(partial(self._output.results.has, TRANSCRIPTS), keys)}
        )
        for name in names:
            output.assign(name, lecture.id)
        yield from self._take_edits(lecture, origin, original, language)
        self._catalog.save(course)
        self._catalog.save(lecture)


def _options(notes: Notes | None, names: Sequence[str]) -> dict[str, object]:
    """What `summarize` was asked, as far as its result shows."""
    options: dict[str, object] = {"reel": REEL in map(suffix_of, names)}
    if notes and notes.summary:
        sizes = [count_words(sentence.text) for sentence in notes.transcript.sentences]
        chosen = sum(sizes[line.sentence] for line in notes.summary)
        options["ratio"] = min(1, max(0.01, round(chosen / max(1, sum(sizes)), 2)))
        options["compress"] = "auto" if any(line.kept is not None for line in notes.summary) else None
    return options


def recover(sources: Sources) -> Iterator[str]:
    """Gives messages for the user."""
    output, catalog = sources.output, sources.catalog
    for file in catalog.damaged:
        yield f"{file} was damaged, and is rebuilt from the notes"
        file.unlink()
    if catalog.lectures and not any(output.owned(lecture) for lecture in catalog.lectures):
        yield f"{output.out}: {LEDGER_LOST}"
    if not (orphans := output.orphans({*catalog.courses, *catalog.lectures})):
        return
    recovery = _Recovery(sources)
    lectures = defaultdict[str, list[str]](list)
    for name in (name for name in orphans if os.path.lexists(output.out / name)):
        if suffix_of(name) and output.origin(name):
            lectures[stem_of(name)].append(name)
    for stem, names in lectures.items():
        yield from recovery.lecture(stem, names, orphans[names[0]])
    owners = {c.name(name): c.id for c in catalog.courses.values() for name in COURSE_FILES}
    for name in output.orphans({*catalog.courses, *catalog.lectures}):
        output.assign(name, owners.get(usual_name(name), NOBODY))
