"""VT-SSum's lectures. Each is cut into clips at its slides, and only some clips have labels."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from asr.transcript import Json
from scripts.data.sources import matching_files, parsing

VTSSUM_SAMPLE_LECTURES = 200
LECTURE_TERMS_FILE = Path(__file__).parents[1] / "fit" / "lecture_terms.json"


def prepare_vtssum(corpora: Path) -> list[Json]:
    """The lectures whose key terms scripts.fit.terms needs, then the first others by id, up to the sample's size."""
    id_prefixes = tuple(json.loads(LECTURE_TERMS_FILE.read_bytes()))
    paths = matching_files(corpora, "VT-SSum/*/*.json")
    paths.sort(key=lambda path: (not path.stem.startswith(id_prefixes), path.stem))
    return sorted(islice(_labelled_lectures(paths), VTSSUM_SAMPLE_LECTURES), key=lambda document: document["id"])


def _labelled_lectures(paths: list[Path]) -> Iterator[Json]:
    for path in paths:
        sentences: list[Json] = []
        clip_starts, labelled_spans, extractive = [], [], []
        with parsing(path):
            lecture = json.loads(path.read_bytes())
            title = lecture["title"]
            for number in range(len(lecture["summarization"])):
                clip = lecture["summarization"][f"clip_{number}"]
                rows, start = clip["summarization_data"], len(sentences)
                sentences += [{"text": row["sent"]} for row in rows]
                if rows:
                    clip_starts.append(start)
                if rows and clip["is_summarization_sample"]:
                    labelled_spans.append([start, len(sentences)])
                    extractive += [i for i, row in enumerate(rows, start) if row["label"] == 1]
        if extractive:
            yield {
                "id": path.stem,
                "lang": "en",
                "title": title,
                "sentences": sentences,
                "extractive": [extractive],
                "boundaries": clip_starts[1:],
                "labelled_spans": labelled_spans,
            }
