"""Written text with key terms: the Inspec and CSL abstracts, and the concepts of a textbook's sections."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from asr.errors import InputError
from asr.text import HAN_RANGE
from asr.transcript import Json
from scripts.data.sources import matching_files, parsing

SAMPLE_ABSTRACTS = 500
_SENTENCE_BREAKS = {
    "en": re.compile(r"(?<=[.?!]) (?=[A-Z])"),
    "zh": re.compile(rf"(?<=[。？！])|(?<=\.)(?= ?[{HAN_RANGE}])"),  # CSL often has "." for "。"
}


def prepare_inspec(corpora: Path) -> Iterator[Json]:
    """The first abstracts by file name, with the indexers' uncontrolled terms."""
    paths = sorted(matching_files(corpora, "Hulth2003/*/*.abstr"), key=lambda path: path.stem)
    for path in paths[:SAMPLE_ABSTRACTS]:
        title, text = _title_and_text(path)
        terms = _read_utf8(path.with_suffix(".uncontr")).split(";")
        yield _keyterm_document(f"inspec-{path.stem}", "en", title, text, terms)


def prepare_csl(corpora: Path) -> Iterator[Json]:
    """The first abstracts of the benchmark's development set, with the authors' keywords."""
    titles_path = corpora / "CSL/benchmark/ts/dev.tsv"
    keywords = _csl_targets(corpora / "CSL/benchmark/kg/dev.tsv")
    titles = dict(_csl_targets(titles_path))
    for number, (abstract, terms) in enumerate(keywords[:SAMPLE_ABSTRACTS]):
        if abstract not in titles:
            raise InputError(f"{titles_path}: no title for the abstract on line {number + 1} of kg/dev.tsv")
        yield _keyterm_document(f"csl-dev-{number}", "zh", titles[abstract], abstract, terms.split("_"))


def prepare_iir(corpora: Path) -> Iterator[Json]:
    """Each section, with the concepts that most annotators chose. The layout is docs/data.md's, not the publisher's."""
    for path in matching_files(corpora, "iir/*.txt"):
        title, text = _title_and_text(path)
        annotations = [_read_utf8(terms) for terms in matching_files(path.parent, f"{path.stem}.*.terms")]
        votes = Counter(term for annotation in annotations for term in _distinct_terms(annotation.splitlines()))
        majority = [term for term, count in votes.items() if 2 * count > len(annotations)]
        yield _keyterm_document(path.stem, "en", title, text, majority)


def _read_utf8(path: Path) -> str:
    with parsing(path):
        return path.read_text("utf-8-sig")


def _title_and_text(path: Path) -> tuple[str, str]:
    """A file's first line and the rest. A line that starts with a tab continues the one before."""
    title, _, text = _read_utf8(path).replace("\n\t", " ").partition("\n")
    if not text.strip():
        raise InputError(f"{path}: unexpected content: no text after the title")
    return title, text


def _csl_targets(path: Path) -> list[tuple[str, str]]:
    """The abstract and the target on each line of a task's file."""
    rows = [line.split("\t") for line in _read_utf8(path).rstrip("\n").split("\n")]
    for number, row in enumerate(rows, 1):
        if len(row) != 3:
            raise InputError(f"{path}: line {number} isn't a prompt, an abstract and a target, separated by tabs")
    return [(abstract, target) for _, abstract, target in rows]


def _distinct_terms(terms: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(term.split()) for term in terms if term.strip()))


def _keyterm_document(document_id: str, language: str, title: str, text: str, terms: Iterable[str]) -> Json:
    sentences = _SENTENCE_BREAKS[language].split(" ".join(text.split()))
    return {
        "id": document_id,
        "lang": language,
        "title": " ".join(title.split()),
        "sentences": [{"text": sentence.strip()} for sentence in sentences if sentence.strip()],
        "keyterms": _distinct_terms(terms),
    }
