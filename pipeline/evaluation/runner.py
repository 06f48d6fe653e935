"""Running a study: conditions x methods x ratios, one tidy row for each document."""

import json
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from asr.documents import read_document
from asr.transcript import InputError, Json, Transcript, UsageError, cause
from pipeline.discover import Course
from pipeline.evaluation import metrics, report
from pipeline.evaluation.conditions import Condition, Setting, conditions
from pipeline.evaluation.design import Design
from pipeline.evaluation.references import Reference, find_reference
from pipeline.evaluation.scores import MISMATCH, ROUGES, TOP_TERMS, Comparison
from pipeline.evaluation.simulate import withhold
from pipeline.files import to_json, write_atomically
from pipeline.job import open_library, program
from pipeline.ledger import fingerprint
from pipeline.memory import without_cycle_search
from pipeline.options import Recognition
from pipeline.progress import Progress
from pipeline.worker import Workers
from summarize.analysis import Analysis
from summarize.course import has_words, score_sentences, summary_orders
from summarize.glossary import Glossary
from summarize.notes import Length, Method

_SIDE_FILE = re.compile(r"\.(terms|summary[^./]*)\.txt$")  # references that lie among the inputs
_LIBRARIES = ("lecsum", "torch", "torchaudio", "openai-whisper", "librosa", "numpy", "numba", "silero-vad")


def _references(course: Course, folder: Path | None) -> list[Reference]:
    """Every document needs a clean transcript: its reference's, or the text that it is, or that lies beside it."""
    found, problems = [], []
    for lecture in course.lectures:
        reference = (
            find_reference(folder, lecture.source) if folder else find_reference(lecture.path.parent, lecture.path.name)
        ) or Reference()
        try:
            own = None if lecture.is_recording else read_document(lecture.path)
        except (InputError, OSError) as error:
            raise UsageError(f"{lecture.path}: {cause(error)}") from None
        if folder and reference == Reference():
            problems.append(f"{lecture.source} has no reference in {folder}")
        elif not has_words([clean := reference.transcript or own or Transcript(())]):
            problems.append(f"{lecture.source} has no reference transcript")
        elif own and reference.transcript and Comparison(own, reference).error_rate > MISMATCH:
            problems.append(f"{lecture.source} and its reference have next to no words in common")
        else:
            found.append(replace(reference, transcript=clean))
    if problems:
        raise UsageError("; ".join(problems))
    return found


def _variants(
    transcripts: Sequence[Transcript], methods: Sequence[str]
) -> Iterator[tuple[str, Sequence[Transcript], Sequence[str]]]:
    """The methods on the transcripts, then the default without each of the two things that only speech gives."""
    yield "", transcripts, methods
    for field in ("confidence", "prosody") if "default" in methods else ():
        if any(
            getattr(word, field) is not None for t in transcripts for sentence in t.sentences for word in sentence.words
        ):
            yield f" without {field}", [withhold(transcript, field) for transcript in transcripts], ["default"]


def _measure(
    transcripts: Sequence[Transcript],
    references: Sequence[Reference],
    design: Design,
    device: str | None,
    clean: Json | None,
) -> Iterator[Json]:
    """`clean` has the clean condition's rows, by document, method and ratio; None if this is that condition."""
    comparisons = list(map(Comparison, transcripts, references))
    summaries = [reference.summaries for reference in references]
    for suffix, variant, methods in _variants(transcripts, design.methods):
        analysis = Analysis(variant, Method(device=device)) if has_words(variant) else None
        glossary = analysis and Glossary(analysis)
        terms = [
            [term.term for term in glossary.lecture_terms(i)[:TOP_TERMS]] if glossary else []
            for i in range(len(variant))
        ]
        for method in methods:
            orders = (
                summary_orders(analysis, score_sentences(analysis, method)[1]) if analysis else [[] for _ in variant]
            )
            for number, (comparison, reference, order) in enumerate(zip(comparisons, references, orders)):
                for ratio in design.ratios:
                    chosen = sorted(
                        Length(ratio).cut(comparison.transcript.sentences, order, list(map(len, comparison.sentences)))
                    )
                    row: Json = {
                        "document": number,
                        "method": method + suffix,
                        "ratio": ratio,
                        "chosen": chosen,
                        "terms": terms[number],
                    }
                    base = clean[f"{number} {method} {ratio}"] if clean else row
                    picks, judged = (
                        (reference.extractive, reference.judged) if reference.extractive else ([base["chosen"]], None)
                    )
                    good, total = comparison.hit(chosen, picks, judged)
                    wanted = summaries[number] or [
                        [word for i in base["chosen"] for word in comparison.true_sentences[i]]
                    ]
                    read, true = (
                        [word for i in chosen for word in comparison.sentences[i]],
                        comparison.true_text(chosen),
                    )
                    row |= {
                        "error_rate": comparison.error_rate,
                        "hit": good / total if total else None,
                        "judged_words": total,
                    }
                    row |= {f"rouge{kind}": metrics.rouge(wanted, read, kind).f for kind in ROUGES}
                    row |= {
                        "rouge2_true_words": metrics.rouge(wanted, true, "2").f,
                        "terms_kept": metrics.term_overlap(base["terms"], row["terms"]).recall,
                    }
                    row |= {
                        "terms_f": metrics.term_overlap(reference.key_terms, row["terms"]).f
                        if reference.key_terms
                        else None
                    }
                    row["hit_against"] = "people" if reference.extractive else "clean summary"
                    yield row | {"rouge_against": "people" if summaries[number] else "clean summary"}


def _check(
    condition: Condition, transcripts: Sequence[Transcript], references: Sequence[Reference], sources: Sequence[str]
) -> None:
    for transcript, reference, source in zip(transcripts, references, sources):
        if Comparison(transcript, reference).error_rate > MISMATCH and has_words([transcript]):
            raise UsageError(
                f"{source}: its reference and its transcript by {condition.name} have next to no words in common"
            )


def study(
    inputs: Sequence[Path], out: Path, folder: Path | None, design: Design, recognition: Recognition, progress: Progress
) -> Path:
    with (
        open_library(inputs, out, False, recognition, progress) as (ledger, _, courses),
        closing(Workers(1)) as workers,
    ):
        lectures = [replace(x, source=f"{c.folder}/{x.source}".lstrip("/")) for c in courses for x in c.lectures]
        course = Course(courses[0].title, "", [x for x in lectures if not _SIDE_FILE.search(x.source)])
        references, sources = _references(course, folder), [lecture.source for lecture in course.lectures]
        setting = Setting(ledger, course, design, recognition, progress, workers)
        planned = list(conditions(setting, [reference.transcript for reference in references if reference.transcript]))
        for condition in (c for c in planned if c.kind == "given"):
            _check(condition, condition.make(), references, sources)
        common = fingerprint(
            program(),
            [ledger.digest(x.path) for x in course.lectures],
            sources,
            repr(references),
            design.methods,
            design.ratios,
        )
        rows, clean = list[Json](), None
        for number, condition in enumerate(planned, 1):
            path, own = ledger.work / "study" / f"{fingerprint(common, condition.name, condition.identity)}.json", None
            with suppress(OSError, ValueError):
                own = json.loads(path.read_bytes())
            if own is None:
                transcripts = condition.make()
                if condition.kind == "recognized" and number == 2 and "," not in condition.name:
                    _check(condition, transcripts, references, sources)
                progress.stage(f"Condition {number} of {len(planned)}: {condition.name}")
                with without_cycle_search():
                    own = list(_measure(transcripts, references, design, recognition.device, clean))
                write_atomically(path, to_json(own))
            clean = clean or {f"{row['document']} {row['method']} {row['ratio']}": row for row in own}
            about = {"condition": condition.name, "kind": condition.kind}
            rows += [
                about
                | {k: v for k, v in row.items() if k not in ("chosen", "terms")}
                | {"document": sources[row["document"]]}
                for row in own
            ]
        settings = asdict(design) | {
            "transcripts": list(design.transcripts),
            "language": recognition.language,
            "documents": len(sources),
        }
        versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
        return out / report.write(ledger, rows, settings, versions)
