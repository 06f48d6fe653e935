"""The AMI and ICSI meetings, with QMSum's topics. A sentence is a dialogue act."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from asr.errors import InputError
from asr.text import units
from asr.transcript import Json
from pipeline.evaluation.metrics import to_ids
from scripts.data.nxt import NITE_ID, Layer, element_times, read_xml, written_words
from scripts.data.sources import matching_files, parsing

MIN_ALIGNED_SHARE = 0.5  # of QMSum's words; with fewer, its transcript is of another meeting


class MeetingCorpus(NamedTuple):
    """Where a corpus's files are, relative to the folder of corpora. `{}` stands for a meeting's id."""

    words: str
    acts: str
    extractive: str
    abstractive: str
    qmsum: str
    test_meetings: tuple[str, ...]  # the starts of their ids; summarization papers test on these, so they are left out


AMI = MeetingCorpus(
    words="ami/words/{}.*.words.xml",
    acts="ami/dialogueActs/{}.*.dialog-act.xml",
    extractive="ami/extractive/{}.extsumm.xml",
    abstractive="ami/abstractive/{}.abssumm.xml",
    qmsum="QMSum/data/Product/all/*.json",
    test_meetings=("ES2004", "ES2014", "IS1009", "TS3003", "TS3007"),
)
ICSI = MeetingCorpus(
    words="ICSIplus/Words/{}.*.words.xml",
    acts="ICSIplus/DialogueActs/{}.*.dialogue-acts.xml",
    extractive="ICSIplus/Contributions/Summarization/extractive/{}.extsumm.xml",
    abstractive="ICSIplus/Contributions/Summarization/abstractive/{}.abssumm.xml",
    qmsum="QMSum/data/Academic/all/*.json",
    test_meetings=("Bed004", "Bed009", "Bed016", "Bmr005", "Bmr019", "Bro018"),
)
AMI_ASR_FOLDER = "ami-auto/ASR/ASR_AS_CTM_v1.0_feb07"


def prepare_meetings(corpora: Path, corpus: MeetingCorpus) -> Iterator[Json]:
    """Each meeting that QMSum covers, apart from the test meetings."""
    for qmsum_path in matching_files(corpora, corpus.qmsum):
        meeting = qmsum_path.stem
        if meeting.startswith(corpus.test_meetings):
            continue
        words = Layer(map(read_xml, matching_files(corpora, corpus.words.format(meeting))))
        act_roots = {path: read_xml(path) for path in matching_files(corpora, corpus.acts.format(meeting))}
        acts: dict[str, Json] = {}
        for path, root in act_roots.items():
            with parsing(path):
                for act in root:
                    events = words.linked_from(act)
                    times = element_times(events) or element_times([act])
                    if times and (text := written_words(events)):
                        sentence = {"text": text, "start": min(times), "end": max(times), "speaker": _speaker(path)}
                        acts[act.attrib[NITE_ID]] = sentence
        act_ids = sorted(acts, key=lambda act_id: acts[act_id]["start"])
        sentences = [acts[act_id] for act_id in act_ids]
        extractive = _extracted_ids(corpora / corpus.extractive.format(meeting), Layer(act_roots.values()))
        yield {
            "id": meeting,
            "lang": "en",
            "sentences": sentences,
            "extractive": [[i for i, act_id in enumerate(act_ids) if act_id in extractive]],
            "abstractive": [_abstract(corpora / corpus.abstractive.format(meeting))],
            "boundaries": _topic_starts(qmsum_path, sentences),
        }


def prepare_ami_asr(corpora: Path) -> Iterator[Json]:
    """The AMI meetings that have recognizer output. Each act holds its speaker's words whose midpoints lie in it."""
    available = matching_files(corpora / AMI_ASR_FOLDER, "*.words.xml")
    for document in prepare_meetings(corpora, AMI):
        paths = {_speaker(path): path for path in available if path.name.startswith(document["id"] + ".")}
        for sentence in document["sentences"]:
            sentence["text"] = ""
        for speaker, path in paths.items():
            words = read_xml(path).findall("w")
            with parsing(path):
                midpoints = {w: (float(w.attrib["starttime"]) + float(w.attrib["endtime"])) / 2 for w in words}
            words.sort(key=midpoints.__getitem__)
            times = sorted(midpoints.values())
            for sentence in document["sentences"]:
                if sentence["speaker"] == speaker:
                    first, end = bisect_left(times, sentence["start"]), bisect_left(times, sentence["end"])
                    sentence["text"] = written_words(words[first:end])
        if paths:
            yield document


def _speaker(path: Path) -> str:
    """The speaker's letter in a name such as ES2002a.B.words.xml."""
    return path.name.split(".")[1]


def _extracted_ids(path: Path, acts: Layer) -> set[str]:
    root = read_xml(path)
    with parsing(path):
        return {act.attrib[NITE_ID] for act in acts.linked_from(root)}


def _abstract(path: Path) -> str:
    """The summary's abstract, without its sections on decisions, problems and so on."""
    sentences = read_xml(path).findall(".//abstract/sentence")
    if not sentences:
        raise InputError(f"{path}: unexpected content: no <abstract> with a <sentence>")
    return " ".join(word for sentence in sentences for word in (sentence.text or "").split())


def _topic_starts(qmsum_path: Path, sentences: list[Json]) -> list[int]:
    """The sentences at which QMSum's topics start or resume. QMSum counts turns, so the two texts are aligned."""
    sentence_words = [units(sentence["text"]) for sentence in sentences]
    sentence_of_word = [i for i, words in enumerate(sentence_words) for _ in words]
    with parsing(qmsum_path):
        meeting = json.loads(qmsum_path.read_bytes())
        # Events are written in braces: {vocalsound}
        turns = [units(re.sub(r"\{.*?\}", " ", turn["content"])) for turn in meeting["meeting_transcripts"]]
        turn_offsets = list(accumulate(map(len, turns), initial=0))
        texts = ([word for words in text for word in words] for text in (turns, sentence_words))
        blocks = LCSseq.opcodes(*to_ids(*texts)).as_matching_blocks()
        aligned = [(block.a + i, block.b + i) for block in blocks for i in range(block.size)]
        if len(aligned) < MIN_ALIGNED_SHARE * turn_offsets[-1]:
            raise ValueError("the transcript doesn't match the corpus's")
        first_turns = {int(span[0]) for topic in meeting["topic_list"] for span in topic["relevant_text_span"]} - {0}
        positions = [bisect_left(aligned, (turn_offsets[turn], 0)) for turn in first_turns]
    return sorted({sentence_of_word[aligned[i][1]] for i in positions if i < len(aligned)} - {0})
