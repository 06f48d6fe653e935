"""Clarke and Lapata's news stories, whose sentences people shortened by deleting words."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from asr.documents.textfile import read_text
from asr.errors import InputError
from asr.transcript import Json
from scripts.data.sources import matching_files, parsing

# Patterns, unlike an XML parser, also accept a bare "&" and a file with no root element.
_STORY = re.compile(r'<text id="([^"]+)"[^>]*>(.*?)</text>', re.DOTALL)
_SENTENCE_PAIR = re.compile(r"<original\b[^>]*>([^<]*)</original>\s*<compressed\b[^>]*>([^<]*)</compressed>")


def prepare_clarke(corpora: Path, folder: str) -> Iterator[Json]:
    """Every second story by id. Each time that a story occurs in the folder, it adds one annotator's compressions."""
    stories: dict[str, list[Json]] = {}
    for path in matching_files(corpora / folder, "**/*"):
        with parsing(path):
            for story_id, body in _STORY.findall(read_text(path)):
                pairs = [[" ".join(html.unescape(s).split()) for s in pair] for pair in _SENTENCE_PAIR.findall(body)]
                if not pairs or len(pairs) != body.count("<original"):
                    raise ValueError(f"story {story_id} needs a <compressed> after each <original>")
                sentences = stories.setdefault(story_id, [{"text": text, "compressions": []} for text, _ in pairs])
                if [sentence["text"] for sentence in sentences] != [text for text, _ in pairs]:
                    raise ValueError(f"story {story_id} has other sentences than in an earlier file")
                for sentence, (_, compression) in zip(sentences, pairs):
                    sentence["compressions"].append(compression)
    if not stories:
        raise InputError(f'{corpora / folder}: no file holds a <text id="...">')
    for story_id in sorted(stories)[::2]:
        yield {"id": re.sub(r"\W", "_", story_id), "lang": "en", "sentences": stories[story_id]}
