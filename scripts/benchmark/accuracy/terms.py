"""Key terms beside YAKE's, or for Chinese jieba's TF-IDF."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import pipeline
from pipeline.evaluation.metrics import term_overlap
from scripts.benchmark.inputs import read_labelled
from scripts.benchmark.peers import peer_command
from summarize.retrieval.matching import stems

TOP_DOCUMENT_TERMS = 10
TOP_COURSE_TERMS = 50


def _peer_terms(peer_python: str, texts: Sequence[str], language: str, count: int) -> list[list[str]]:
    command = peer_command(peer_python, "terms", language, count)
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))


def _score_documents(source: Path, peer_python: str) -> None:
    documents = read_labelled(source)
    texts = [" ".join(sentence["text"] for sentence in document["sentences"]) for document in documents]
    ranked = _peer_terms(peer_python, texts, documents[0]["lang"], TOP_DOCUMENT_TERMS)
    f = mean(term_overlap(document["keyterms"], terms).f for document, terms in zip(documents, ranked))
    print(f"peer: F of the top {TOP_DOCUMENT_TERMS}, {f:.1%}")


def course_precision(reference: Sequence[str], ranked: Sequence[str]) -> float:
    """The share of the top places that hold a reference term. Two inflections of one term fill two, but count once."""
    reference_terms = set(map(stems, reference))
    return len(reference_terms & set(map(stems, ranked[:TOP_COURSE_TERMS]))) / TOP_COURSE_TERMS


def _score_course(folder: Path, peer_python: str | None) -> None:
    reference = folder.with_name(f"{folder.name}.terms.txt").read_text("utf-8").splitlines()
    with tempfile.TemporaryDirectory() as out:
        outcomes = pipeline.summarize(folder, out, formats=["json"]).outcomes
        transcripts = [pipeline.read_notes(outcome.result).transcript for outcome in outcomes if outcome.result]
        ranked = {"lecsum": [term["term"] for term in json.loads(Path(out, "course.json").read_bytes())["key_terms"]]}
    if peer_python:
        text = " ".join(sentence.text for transcript in transcripts for sentence in transcript.sentences)
        [ranked["peer"]] = _peer_terms(peer_python, [text], transcripts[0].language or "en", TOP_COURSE_TERMS)
    for name, terms in ranked.items():
        print(f"{name}: precision of the top {TOP_COURSE_TERMS}, {course_precision(reference, terms):.1%}")


def run(source: Path, peer_python: str | None) -> None:
    """Only the peer is scored on a labelled set, since lecsum's shipped model was fitted to those sets."""
    if source.is_dir():
        _score_course(source.resolve(), peer_python)
    elif peer_python:
        _score_documents(source, peer_python)
    else:
        sys.exit("give --peer-python; lecsum's held-out score comes from scripts.fit.terms --validate")
