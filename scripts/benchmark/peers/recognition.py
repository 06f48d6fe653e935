"""faster-whisper: int8, batches of 16, greedy, with word times. Writes NAME.json in lecsum's transcript layout.

Arguments: the folder of a CTranslate2 model, the number of threads, the output folder, and the recordings.
"""

import json
import sys
from pathlib import Path

from faster_whisper import BatchedInferencePipeline, WhisperModel

BATCH_SIZE = 16


def main(model: str, threads: str, out: str, *recordings: str) -> None:
    whisper = BatchedInferencePipeline(WhisperModel(model, device="cpu", compute_type="int8", cpu_threads=int(threads)))
    Path(out).mkdir()
    for recording in recordings:
        sentences = []
        for segment in whisper.transcribe(recording, batch_size=BATCH_SIZE, beam_size=1, word_timestamps=True)[0]:
            words = [{"text": word.word.strip(), "start": word.start, "end": word.end} for word in segment.words]
            sentences.append({"text": segment.text.strip(), "words": words})
        Path(out, f"{Path(recording).name}.json").write_text(json.dumps({"sentences": sentences}))


if __name__ == "__main__":
    main(*sys.argv[1:])
