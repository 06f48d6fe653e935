"""Fitting a user's own key-term ranker or grammar."""

import gzip
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from asr.documents.textfile import read_text
from asr.errors import InputError, UsageError, bad_option, cause
from pipeline.inputs.termlist import read_terms
from pipeline.library.corrections import Corrections
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.memory import gc_paused
from pipeline.runtime.threads import thread_limit
from pipeline.storage.output_folder import OutputFolder
from pipeline.transcripts.loader import open_inputs
from summarize.models.tables import to_bytes

T = TypeVar("T")
MIN_LISTED_TERMS = 3


def write_ranker(inputs: Sequence[Path], terms: Path, out: Path, options: Recognition, monitor: RunMonitor) -> Path:
    wanted = read_terms(terms)
    with open_inputs(inputs, out.parent, options, monitor) as (output, loader, courses):
        corrections = Corrections(output, loader, monitor.say)
        transcripts = [
            corrections.apply(entry.digest, entry.ref, transcript).transcript
            for course in courses
            for entry, transcript in loader.transcripts(course)
            if entry.ref
        ]
        loader.close()
        with gc_paused(), thread_limit(options.threads):
            from summarize.analysis import Analysis
            from summarize.course import has_words
            from summarize.terms.scoring import fit_ranker, listed, log_odds, term_code

            if len(transcripts) < sum(len(course.lectures) for course in courses) or not has_words(transcripts):
                raise InputError("nothing was trained, as not every input gave a transcript with words")
            monitor.stage("Finding the candidate terms")
            course = Analysis(transcripts)
            table = course.term_table
            lists = [set(map(term_code, wanted))] * len(transcripts)
            labels = listed(course.tokens, course.candidates, table, lists)
            if (found := len(set(table.gram[labels].tolist()))) < MIN_LISTED_TERMS or labels.all():
                raise bad_option(
                    "terms",
                    terms,
                    f"{found} of its terms are said in the inputs; "
                    f"at least {MIN_LISTED_TERMS} must be, among other words",
                )
            monitor.say(f"Learning from {found} of the {len(wanted)} listed terms")
            ranker = fit_ranker(table, log_odds(table, course.term_model), labels)
        return out.parent / output.write(out.name, to_bytes(ranker))


def _parsed(path: Path, parse: Callable[[str], T]) -> T:
    try:
        if path.suffix != ".gz":
            return parse(read_text(path))
        with tempfile.TemporaryDirectory() as scratch:
            (plain := Path(scratch, "text")).write_bytes(gzip.decompress(path.read_bytes()))
            return parse(read_text(plain))
    except (OSError, EOFError, InputError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None


def write_grammar(
    treebanks: Sequence[Path], hypernyms: Path | None, out: Path, language: str | None, monitor: RunMonitor
) -> Path:
    """With 50 trees or more, every tenth is held out, and the accuracy on those is reported."""
    from summarize.language.parser.hypernyms import read_hypernyms
    from summarize.language.training import accuracy, build_tables
    from summarize.language.treebank import read_treebank

    trees = [tree for path in treebanks for tree in _parsed(path, read_treebank)]
    table = _parsed(hypernyms, read_hypernyms) if hypernyms else {}
    held_out = trees[9::10] if len(trees) >= 50 else []
    with OutputFolder(out.parent, monitor) as output:
        monitor.stage(f"Learning from {len(trees) - len(held_out)} trees")
        tables = build_tables(
            [tree for i, tree in enumerate(trees) if not held_out or i % 10 != 9],
            table,
            language,
            monitor.check_cancelled,
        )
        if held_out:
            monitor.say(
                f"On {len(held_out)} held-out trees: "
                + ", ".join(f"{k} {v}%" for k, v in accuracy(tables, held_out).items())
            )
        return out.parent / output.write(out.name, to_bytes(tables))
