"""VCSum's Mandarin meetings, from the layout that docs/data.md defines. It is not the publisher's layout."""

import json
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from asr.transcript import Json
from scripts.data.sources import matching_files, parsing


def prepare_vcsum(corpora: Path) -> Iterator[Json]:
    """Each meeting. A sentence is in the extractive summary if any of it is highlighted."""
    for path in matching_files(corpora, "vcsum/*.json"):
        with parsing(path):
            meeting = json.loads(path.read_bytes())
            sentences = [sentence for topic in meeting["topics"] for sentence in topic]
            document = {
                "id": f"vcsum-{path.stem}",
                "lang": "zh",
                "sentences": [{"text": s["text"], "speaker": str(s["speaker"])} for s in sentences],
                "extractive": [[i for i, sentence in enumerate(sentences) if sentence["highlighted"]]],
                "abstractive": [meeting["summary"]],
                "boundaries": list(accumulate(map(len, meeting["topics"])))[:-1],
            }
        yield document
