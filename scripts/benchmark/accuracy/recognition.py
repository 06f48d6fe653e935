"""Recognition on the CPU beside faster-whisper: time and memory of the whole process, error rates and word times."""

import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from asr.language.unicode import HAN
from asr.transcript import Transcript, Word
from pipeline.evaluation import metrics
from pipeline.runtime.threads import cores
from scripts.benchmark.accuracy.normalize import normalized_units
from scripts.benchmark.inputs import recordings_in
from scripts.benchmark.peers import peer_command
from scripts.benchmark.process import EXAMPLES, LECSUM, measure_or_exit
from summarize.retrieval.matching import plain_units

EDGE_TOLERANCE_SECONDS = 0.1


def pooled_errors(pairs: Sequence[tuple[str, str]]) -> dict[str, metrics.ErrorCount]:
    """Errors over all (reference, hypothesis) texts: by word for English, or else by mixed unit, and by character."""
    chinese = any(HAN.search(reference) for reference, _ in pairs)
    each = [metrics.error_counts(*(normalized_units(text, chinese) for text in pair)) for pair in pairs]
    kinds = {"mixed" if chinese else "word": "mixed", "character": "character"}
    return {
        name: metrics.ErrorCount(*map(sum, zip(*(errors[kind] for errors in each)))) for name, kind in kinds.items()
    }


def edge_errors(reference: Sequence[Word], hypothesis: Sequence[Word]) -> list[float]:
    """For each correctly recognized word, the larger of its start's and its end's errors, in seconds."""
    hypothesis = [word for word in hypothesis if plain_units(word.text)]
    spellings = (["".join(plain_units(word.text)) for word in words] for words in (reference, hypothesis))
    places, correct = metrics.alignment(*spellings)
    pairs = [(reference[places[i]], word) for i, word in enumerate(hypothesis) if correct[i]]
    return [max(abs((a.start or 0) - (b.start or 0)), abs((a.end or 0) - (b.end or 0))) for a, b in pairs]


def _scores(transcripts: Mapping[Path, Transcript]) -> str:
    """A line of the figures that the references beside the recordings allow."""
    texts: list[tuple[str, str]] = []
    edges: list[float] = []
    for recording, transcript in transcripts.items():
        if (path := recording.with_suffix(".txt")).exists():
            texts.append((path.read_text("utf-8"), " ".join(sentence.text for sentence in transcript.sentences)))
        if (path := recording.with_suffix(".words.json")).exists():
            reference = [Word(word["word"], word["start"], word["end"]) for word in json.loads(path.read_bytes())]
            edges += edge_errors(reference, [word for sentence in transcript.sentences for word in sentence.words])
    scores = [f"{name} error {errors.rate:.1%}" for name, errors in pooled_errors(texts).items()] if texts else []
    if edges:
        share = sum(error <= EDGE_TOLERANCE_SECONDS for error in edges) / len(edges)
        scores.append(f"both edges within {1000 * EDGE_TOLERANCE_SECONDS:.0f} ms {share:.1%}")
    return ", ".join(scores)


def _convert_for_peer(peer_python: str, model: str, out: Path) -> None:
    """Convert the checkpoint that lecsum uses to CTranslate2's int8 format, so that both run the same weights."""
    converter = [peer_python, "-I", "-m", "ctranslate2.converters.transformers", "--quantization", "int8"]
    source = model if "/" in model else f"openai/whisper-{model}"
    files = ["tokenizer.json", "preprocessor_config.json"]
    measure_or_exit([*converter, "--model", source, "--output_dir", out, "--copy_files", *files])


def run(folder: Path, model: str, peer_python: str | None, unmerged: bool) -> None:
    """Each system first runs untimed on an example, which caches its weights and compiled code."""
    recordings = recordings_in(folder)
    summarize = ["summarize", "--model", model, "--device", "cpu", "--out"]
    commands = {"lecsum": [LECSUM, *summarize]}  # each is followed by an output folder and the recordings
    if unmerged:
        commands["unmerged"] = [sys.executable, "-m", "scripts.benchmark.accuracy.unmerged", *summarize]
    with tempfile.TemporaryDirectory() as scratch:
        if peer_python:
            _convert_for_peer(peer_python, model, converted := Path(scratch, "model"))
            commands["faster-whisper"] = peer_command(peer_python, "recognition", converted, cores())
        seconds = {}
        for name, command in commands.items():
            measure_or_exit([*command, Path(scratch, f"{name}-warm-up"), recordings_in(EXAMPLES / "course")[0]])
            measurement = measure_or_exit([*command, Path(scratch, name), *recordings])
            seconds[name] = measurement.seconds
            outputs = {path: Path(scratch, name, f"{path.name}.json").read_bytes() for path in recordings}
            scores = _scores({path: Transcript.from_json(json.loads(output)) for path, output in outputs.items()})
            print(f"{name:15}{measurement}, ratio {seconds[name] / seconds['lecsum']:.1f};  {scores}", flush=True)
