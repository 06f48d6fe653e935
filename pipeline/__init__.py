"""lecsum's command line and Python API."""

from asr.errors import Cancelled, InputError, RunError, UsageError
from asr.transcript import Prosody, Recognizer, Sentence, Transcript, Word
from pipeline.api import evaluate, read_notes, search, study, summarize, train_grammar, train_ranker, transcribe
from pipeline.evaluation.study.design import Design
from pipeline.exports.document import Notes
from pipeline.options import Recognition
from pipeline.progress import Outcome, Progress, Report
from pipeline.retrieval.hit import Hit
from summarize.notes import Chapter, Definition, KeyTerm, Line, Ranking

__all__ = [
    "Cancelled",
    "Chapter",
    "Definition",
    "Design",
    "Hit",
    "InputError",
    "KeyTerm",
    "Line",
    "Notes",
    "Outcome",
    "Progress",
    "Prosody",
    "Ranking",
    "Recognition",
    "Recognizer",
    "Report",
    "RunError",
    "Sentence",
    "Transcript",
    "UsageError",
    "Word",
    "evaluate",
    "read_notes",
    "search",
    "study",
    "summarize",
    "train_grammar",
    "train_ranker",
    "transcribe",
]
