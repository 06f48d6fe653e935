"""lecsum's command line and Python API."""

from asr.errors import InputError, UsageError
from pipeline.api import evaluate, read_notes, search, study, summarize, train_grammar, train_ranker, transcribe
from pipeline.evaluation.study.design import Design
from pipeline.options import Recognition
from pipeline.progress import Outcome, Progress, Report

__all__ = [
    "Design",
    "InputError",
    "Outcome",
    "Progress",
    "Recognition",
    "Report",
    "UsageError",
    "evaluate",
    "read_notes",
    "search",
    "study",
    "summarize",
    "train_grammar",
    "train_ranker",
    "transcribe",
]
