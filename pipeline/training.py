"""Training a key-term ranker or a grammar on a user's data."""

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
MIN_LISTED_TERMS = 3  # of the user's list that must occur in the inputs
_MIN_TREES_TO_HOLD_OUT = 50
_HELD_OUT_STRIDE = 10  # the last tree of every ten is held out


def write_ranker(inputs: Sequence[Path], terms: Path, out: Path, options: Recognition, monitor: RunMonitor) -> Path:
    """Fit a ranker that favours the terms listed in the file `terms`, and return the path that it was written to."""
    listed_terms = read_terms(terms)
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
            from summarize.terms.scoring import fit_ranker, is_listed, log_odds, term_code

            if len(transcripts) < sum(len(course.lectures) for course in courses) or not has_words(transcripts):
                raise InputError("nothing was trained, as not every input gave a transcript with words")
            monitor.stage("Finding the candidate terms")
            analysis = Analysis(transcripts)
            table = analysis.term_table
            codes_by_lecture = [set(map(term_code, listed_terms))] * len(transcripts)
            labels = is_listed(analysis.tokens, analysis.candidates, table, codes_by_lecture)
            matched_count = len(set(table.gram[labels].tolist()))
            if matched_count < MIN_LISTED_TERMS or labels.all():
                raise bad_option(
                    "terms",
                    terms,
                    f"{matched_count} of its terms are said in the inputs; "
                    f"at least {MIN_LISTED_TERMS} must be, among other words",
                )
            monitor.say(f"Learning from {matched_count} of the {len(listed_terms)} listed terms")
            ranker = fit_ranker(table, log_odds(table, analysis.term_model), labels)
        return out.parent / output.write(out.name, to_bytes(ranker))


def _parse_file(path: Path, parse: Callable[[str], T]) -> T:
    """Parse a text file, gzipped or not. A file that can't be read is a `UsageError`."""
    try:
        if path.suffix != ".gz":
            return parse(read_text(path))
        with tempfile.TemporaryDirectory() as scratch:
            unzipped = Path(scratch, "text")
            unzipped.write_bytes(gzip.decompress(path.read_bytes()))
            return parse(read_text(unzipped))
    except (OSError, EOFError, InputError) as error:
        raise UsageError(f"{path}: {cause(error)}") from None


def write_grammar(
    treebanks: Sequence[Path], hypernyms: Path | None, out: Path, language: str | None, monitor: RunMonitor
) -> Path:
    """Train a grammar on treebanks, and return the path that it was written to.

    Given enough trees, some are held out, and the accuracy on those is reported.
    """
    from summarize.language.parser.hypernyms import read_hypernyms
    from summarize.language.training import accuracy, build_tables
    from summarize.language.treebank import read_treebank

    trees = [tree for path in treebanks for tree in _parse_file(path, read_treebank)]
    hypernym_table = _parse_file(hypernyms, read_hypernyms) if hypernyms else {}
    held_out = trees[_HELD_OUT_STRIDE - 1 :: _HELD_OUT_STRIDE] if len(trees) >= _MIN_TREES_TO_HOLD_OUT else []
    training_trees = [tree for number, tree in enumerate(trees, 1) if not held_out or number % _HELD_OUT_STRIDE]
    with OutputFolder(out.parent, monitor) as output:
        monitor.stage(f"Learning from {len(training_trees)} trees")
        tables = build_tables(training_trees, hypernym_table, language, monitor.check_cancelled)
        if held_out:
            scores = ", ".join(f"{metric} {percent}%" for metric, percent in accuracy(tables, held_out).items())
            monitor.say(f"On {len(held_out)} held-out trees: {scores}")
        return out.parent / output.write(out.name, to_bytes(tables))
