"""Fitting a user's own key-term ranker or grammar, and loading one."""

import gzip
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from asr.textfile import read_text
from asr.transcript import InputError, UsageError, cause
from pipeline.ledger import Ledger
from pipeline.library.corrections import Corrections
from pipeline.loader import open_inputs
from pipeline.memory import without_cycle_search
from pipeline.options import Recognition
from pipeline.progress import Progress
from pipeline.termlist import read_terms
from pipeline.threads import thread_limit
from summarize.tables import Tables, from_bytes, to_bytes

T = TypeVar("T")
FEWEST_TERMS = 3
_MARKS = {"ranker": "weights", "grammar": "attachments"}


def load_model(path: Path, kind: str) -> Tables:
    try:
        tables = from_bytes(path.read_bytes())
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise UsageError(
            f"--{kind} {path}: {cause(error) if isinstance(error, OSError) else 'not made by lecsum train'}"
        ) from None
    if _MARKS[kind] not in tables:
        raise UsageError(f"--{kind} {path}: not a {kind} made by lecsum train")
    return tables


def train_ranker(inputs: Sequence[Path], terms: Path, out: Path, options: Recognition, progress: Progress) -> Path:
    wanted = read_terms(terms)
    with open_inputs(inputs, out.parent, options, progress) as (ledger, loader, courses):
        corrections = Corrections(ledger, loader, progress.say)
        transcripts = [
            corrections.apply(entry.digest, entry.ref, transcript).transcript
            for course in courses
            for entry, transcript in loader.transcripts(course)
            if entry.ref
        ]
        loader.close()
        with without_cycle_search(), thread_limit(options.threads):
            from summarize.analysis import Analysis
            from summarize.course import has_words
            from summarize.keyterms import fit_ranker, listed, log_odds, term_code

            if len(transcripts) < sum(len(course.lectures) for course in courses) or not has_words(transcripts):
                raise InputError("nothing was trained, as not every input gave a transcript with words")
            course = Analysis(transcripts)
            table = course.term_table
            labels = listed(course.text, course.candidates, table, [set(map(term_code, wanted))] * len(transcripts))
            if (found := len(set(table.gram[labels].tolist()))) < FEWEST_TERMS or labels.all():
                raise UsageError(
                    f"--terms {terms}: {found} of its terms are said in the inputs; at least {FEWEST_TERMS} must be, "
                    "among other words"
                )
            progress.say(f"Learning from {found} of the {len(wanted)} listed terms")
            ranker = fit_ranker(table, log_odds(table, course.term_model), labels)
        return out.parent / ledger.write(out.name, to_bytes(ranker))


def _parsed(path: Path, parse: Callable[[str], T]) -> T:
    try:
        if path.suffix != ".gz":
            return parse(read_text(path))
        with tempfile.TemporaryDirectory() as scratch:
            (plain := Path(scratch, "text")).write_bytes(gzip.decompress(path.read_bytes()))
            return parse(read_text(plain))
    except (OSError, EOFError, InputError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None


def train_grammar(
    treebanks: Sequence[Path], hypernyms: Path | None, out: Path, language: str | None, progress: Progress
) -> Path:
    """With 50 trees or more, every tenth is held out, and the accuracy on those is reported."""
    from summarize.language.hypernyms import read_hypernyms
    from summarize.language.training import accuracy, build_tables
    from summarize.language.treebank import read_treebank

    trees = [tree for path in treebanks for tree in _parsed(path, read_treebank)]
    table = _parsed(hypernyms, read_hypernyms) if hypernyms else {}
    held_out = trees[9::10] if len(trees) >= 50 else []
    with Ledger(out.parent, progress.say) as ledger:
        progress.stage(f"Learning from {len(trees) - len(held_out)} trees")
        tables = build_tables([tree for i, tree in enumerate(trees) if not held_out or i % 10 != 9], table, language)
        if held_out:
            progress.say(
                f"On {len(held_out)} held-out trees: "
                + ", ".join(f"{k} {v}%" for k, v in accuracy(tables, held_out).items())
            )
        return out.parent / ledger.write(out.name, to_bytes(tables))
