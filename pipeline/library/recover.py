"""Listing in the catalog the lectures whose outputs it doesn't know.

That opens the notes of version 0.1, which had no catalog, and mends a catalog that was damaged.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path, PurePosixPath

from asr.documents import DOCUMENTS
from asr.text import HAN, count_words
from asr.transcript import InputError, RunError
from asr.whisper.checkpoint import SIZES
from pipeline.discover import printable_name
from pipeline.edits.records import Edit, WordEdit
from pipeline.exports.document import Notes
from pipeline.exports.names import COURSE_FILES, INDEX, REEL, stem_of, suffix_of
from pipeline.fingerprints import fingerprint
from pipeline.ledger import NOBODY, Ledger, usual_name
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.corrections import Corrections
from pipeline.loader import TranscriptLoader, TranscriptRef
from pipeline.options import SCRIPTS, Recognition
from pipeline.store import candidate_keys, turns_key

_TRANSCRIPTS = (".json", ".vtt", ".srt")  # the outputs that hold the whole text, fullest first
_SPEAKER_BOUNDS = (None, *range(1, 9))


def _is_users(edit: Edit, ref: TranscriptRef) -> bool:
    """False for a difference that comes from version 0.1's misreading of code, or of a code page it didn't know."""
    if not ref.suffix or not isinstance(edit, WordEdit):
        return True
    texts = edit.anchor.text, edit.text.strip()
    accented = all(not text.isascii() and not HAN.search(text) for text in texts)
    same_but_for_accents = accented and len({text.encode("ascii", "ignore") for text in texts}) == 1
    return not (same_but_for_accents or re.search(r"[&\[<]", edit.anchor.text))


@cache
def _likely_keys(digest: str, language: str | None, options: Recognition) -> dict[str, str]:
    """The keys that a recording's transcript is likely to have, with their models."""
    keys: dict[str, str] = {}
    for model, code, glossary in product({*SIZES, options.model}, {None, language}, {(), options.glossary}):
        keys |= candidate_keys(digest, Recognition(model, code, glossary=glossary))
    return keys


class _Recovery:
    def __init__(
        self,
        ledger: Ledger,
        catalog: Catalog,
        loader: TranscriptLoader,
        corrections: Corrections,
        inputs: Callable[[], Mapping[Path, str]],
        options: Recognition,
    ) -> None:
        self._ledger, self._catalog, self._loader, self._corrections = ledger, catalog, loader, corrections
        self._options = replace(options, glossary=tuple(options.glossary))
        earlier = ledger.hashed_files()  # before this run adds its own
        files = [*inputs().items(), *earlier]
        self._seen = defaultdict[str, list[tuple[Path, str]]](list)  # by file name, the latest first
        self._paths = defaultdict[str, list[Path]](list)  # by digest
        for path, digest in reversed(files):
            self._seen[printable_name(path.name)].append((path, digest))
            self._paths[digest].append(path)
        self._origins = {
            ref.origin: ref
            for key in loader.store.stored_keys()
            for ref in (TranscriptRef(key, "", script=s) for s in SCRIPTS)
        }
        self._origins |= {fingerprint(digest, None): TranscriptRef(digest, digest, "?") for digest in self._paths}
        self._folders = set(ledger.finished_folders()) | {course.folder for course in catalog.courses.values()}

    def _document(self, digest: str, language: str | None) -> TranscriptRef | None:
        for path in (path for path in self._paths[digest] if path.suffix.lower() in DOCUMENTS):
            with suppress(OSError, InputError):
                if self._loader.store.document(digest).exists():
                    return TranscriptRef(digest, digest, path.suffix.lower(), language)
                if self._ledger.digest(path) == digest:
                    return self._loader.keep_document(path, language)
        return None

    def _ref(self, origin: str, language: str | None, digests: Sequence[str]) -> TranscriptRef | None:
        """The transcript that an output was made from, if it can still be had."""
        if (ref := self._origins.get(origin)) and not ref.suffix:
            return replace(ref, checksum=self._ledger.digest(self._loader.store.path(ref.key)))
        if ref:
            return self._document(ref.key, None)
        return next((self._document(d, language) for d in digests if fingerprint(d, language) == origin), None)

    def _turns(self, digest: str) -> str | None:
        bounds = ((low, high) for low, high in product(_SPEAKER_BOUNDS, repeat=2) if not (low and high and low > high))
        options = (replace(self._options, speakers=True, min_speakers=low, max_speakers=high) for low, high in bounds)
        return next(filter(self._loader.store.has, (turns_key(digest, own) for own in options)), None)

    def _notes(self, names: Sequence[str]) -> Notes | None:
        for name in sorted((n for n in names if suffix_of(n) == ".json"), key=lambda n: not self._ledger.intact(n)):
            with suppress(OSError, InputError):
                return Notes.read(self._ledger.out / name)
        return None

    def _from_output(self, names: Sequence[str]) -> TranscriptRef | None:
        """When nothing else is left of a lecture, its own output is its transcript."""
        texts = [name for name in names if suffix_of(name) in _TRANSCRIPTS and (self._ledger.out / name).is_file()]
        best = min(texts, key=lambda n: (not self._ledger.intact(n), _TRANSCRIPTS.index(suffix_of(n))), default=None)
        return self._loader.keep_document(self._ledger.out / best, None) if best else None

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
            if origin in as_document or ref.key in _likely_keys(digest, language, self._options):
                return path, digest
        return seen[0] if seen else (self._ledger.work.absolute() / "gone" / source, ref.key)

    def _take_edits(
        self, lecture: StoredLecture, origin: str, original: TranscriptRef | None, language: str | None
    ) -> Iterator[str]:
        """Store the edits in version 0.1's files, which have no baselines. `origin` is that of the latest."""
        ledger, corrections = self._ledger, self._corrections
        names = [name for name in ledger.owned(lecture.id) if not ledger.baselines(name)]
        # It took an edited file for its own once it would have written the same, so an intact one may hold edits too.
        intact = [name for name in names if suffix_of(name) in _TRANSCRIPTS and ledger.current(name, origin)]
        if original and intact:
            name = min(intact, key=lambda name: _TRANSCRIPTS.index(suffix_of(name)))
            with suppress(InputError, RunError):
                edits = corrections.edits_in(name, (ledger.out / name).read_bytes(), lecture.digest, original)
                words = [edit for edit in edits if isinstance(edit, WordEdit) and _is_users(edit, original)]
                corrections.log(lecture.digest).append(words, fingerprint("intact", name))
        edited = [name for name in corrections.edited_files(lecture.id) if name in names]
        for name in edited:
            is_latest = ledger.origin(name) == origin
            base = original if is_latest else self._ref(ledger.origin(name), language, [lecture.digest])
            if base := base or (lecture.ref if is_latest and name == edited[-1] else None):
                yield from filter(None, [corrections.take(name, lecture.digest, base, partial(_is_users, ref=base))])
            elif is_latest:  # the output that stands for the transcript has these edits already
                ledger.accept(name, (ledger.out / name).read_bytes())
            else:
                ledger.assign(name, NOBODY)
                yield f"the edits in {name} are not used: the transcript that they were made to is gone"

    def lecture(self, stem: str, names: Sequence[str], owner: str | None) -> Iterator[str]:
        """List one lecture, given its outputs, oldest first. Gives messages for the user."""
        ledger, notes = self._ledger, self._notes(names)
        if not (texts := [name for name in names if not suffix_of(name).endswith(".mp3")]):
            return
        origin = ledger.origin(max(reversed(texts), key=ledger.intact))
        source = self._source(stem, notes)
        language = notes.transcript.language if notes else self._options.language
        original = self._ref(origin, language, [digest for _, digest in self._seen[PurePosixPath(source).name]])
        if not (ref := original or self._from_output(names)):
            return
        path, digest = self._input(source, origin, ref, language)
        keys = _likely_keys(digest, language, self._options)
        if not ref.suffix:
            has_speakers = notes and any(sentence.speaker for sentence in notes.transcript.sentences)
            original = ref = replace(ref, model=keys.get(ref.key), turns=self._turns(digest) if has_speakers else None)
            if has_speakers and not ref.turns:
                ref = self._from_output(names) or ref
        depth = source.count("/")
        course = self._course(stem.removesuffix(source).rstrip("/"), path.parents[: depth + 1][-1], "/" in stem)
        summarized = bool(notes.ranking) if notes else ledger.wrote(ledger.out / course.name(INDEX))
        if summarized and not course.options:
            course.options = _options(notes, names)
        lecture = StoredLecture(course.id, source, path, digest, path.suffix.lower() not in DOCUMENTS, ref, summarized)
        lecture.id = owner or lecture.id
        lecture.history = list({digest, ref.key, ref.turns or ref.key, *filter(self._loader.store.has, keys)})
        for name in names:
            ledger.assign(name, lecture.id)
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


def recover(
    ledger: Ledger,
    catalog: Catalog,
    loader: TranscriptLoader,
    corrections: Corrections,
    inputs: Callable[[], Mapping[Path, str]],
    options: Recognition,
) -> Iterator[str]:
    """`inputs` gives this run's files with their digests. Gives messages for the user."""
    if not (orphans := ledger.orphans({*catalog.courses, *catalog.lectures})):
        return
    recovery = _Recovery(ledger, catalog, loader, corrections, inputs, options)
    lectures = defaultdict[str, list[str]](list)
    for name in (name for name in orphans if os.path.lexists(ledger.out / name)):
        if suffix_of(name) and ledger.origin(name):
            lectures[stem_of(name)].append(name)
    for stem, names in lectures.items():
        yield from recovery.lecture(stem, names, orphans[names[0]])
    owners = {c.name(name): c.id for c in catalog.courses.values() for name in (*COURSE_FILES, INDEX)}
    for name in ledger.orphans({*catalog.courses, *catalog.lectures}):
        ledger.assign(name, owners.get(usual_name(name), NOBODY))
