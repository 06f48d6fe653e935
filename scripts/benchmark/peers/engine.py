"""transformers' batched Whisper on random weights: log-mel features and greedy decoding, but no word times.

Arguments: a WhisperConfig as JSON, the device, the number of windows, and the tokens to decode for each.
"""

import json
import sys
import time

import numpy as np
import torch
from transformers import GenerationMixin, WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

BATCH_SIZE = 128  # windows, which is also the most that lecsum decodes together on a GPU
WINDOW_SECONDS = 30
SAMPLE_RATE = 16_000


def main(config: WhisperConfig, device: str, windows: int, tokens: int) -> None:
    dtype = torch.float32 if device == "cpu" else torch.float16
    with torch.device(device):
        model = WhisperForConditionalGeneration(config).to(dtype).eval()
    extractor = WhisperFeatureExtractor(feature_size=config.num_mel_bins)
    noise = np.random.default_rng(0).normal(0, 0.1, WINDOW_SECONDS * SAMPLE_RATE).astype(np.float32)
    for _ in ("warming up", "timed"):
        began = time.perf_counter()
        for first in range(0, windows, BATCH_SIZE):
            batch = [noise] * min(BATCH_SIZE, windows - first)
            mels = extractor(batch, sampling_rate=SAMPLE_RATE, return_tensors="pt", device=device).input_features
            # Whisper's override of `generate` acts on timestamp tokens, which random weights emit at random.
            generated = GenerationMixin.generate(
                model, mels.to(device, dtype), min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False
            ).cpu()
        speed = WINDOW_SECONDS * windows / (time.perf_counter() - began)
    print(f"transformers on {device}: {windows} windows of {generated.shape[1] - 1} tokens, {speed:.0f}x real time")


if __name__ == "__main__":
    main(WhisperConfig(**json.loads(sys.argv[1])), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
