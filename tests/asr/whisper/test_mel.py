import numpy as np
import pytest
import whisper
from support import speech

from asr.whisper.backends.floats import FloatBackend
from asr.whisper.checkpoint.reader import open_checkpoint
from asr.whisper.load import choose_backend
from asr.whisper.mel import LogMel


@pytest.mark.parametrize("backend", [FloatBackend("cpu"), choose_backend("cpu")], ids=["torch", "default"])
def test_each_window_of_a_batch_gets_openai_whispers_spectrogram(backend):
    windows = speech(0, 30), speech(40, 43) / 100
    for ours, samples in zip(backend.to_numpy(LogMel(backend, open_checkpoint("tiny").shape)(windows)), windows):
        assert np.abs(ours.T - whisper.log_mel_spectrogram(whisper.pad_or_trim(samples)).numpy()).max() < 1e-3
