"""Voice examples/scripts/*.txt into examples/course/*.opus. Needs `pip install piper-tts`.

The voice is Piper's en_US-ljspeech-medium, trained on the public-domain LJ Speech data set.
"""

from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

HERE = Path(__file__).parent
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main() -> None:
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", VOICE + suffix) for suffix in ("", ".json")))
    rate = voice.config.sample_rate
    for script in sorted((HERE / "scripts").glob("*.txt")):
        pieces = [np.zeros(rate // 2, np.float32)]
        for paragraph in script.read_text().split("\n\n"):
            for sentence in voice.synthesize(paragraph, SynthesisConfig(length_scale=1.05, volume=0.7)):
                pieces.append(np.pad(sentence.audio_float_array, (0, rate * 2 // 5)))
            pieces.append(np.zeros(rate, np.float32))
        frame = av.AudioFrame.from_ndarray(np.concatenate(pieces)[None], "fltp", "mono")
        frame.sample_rate = rate
        with av.open(HERE / "course" / f"{script.stem}.opus", "w") as file:
            stream = file.add_stream("libopus", 24_000, layout="mono", bit_rate=28_000)
            file.mux(stream.encode(frame) + stream.encode(None))


if __name__ == "__main__":
    main()
