"""A real pyannote pipeline in a folder, from segmentation-3.0 and CAM++ weights."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from asr.transcript import SAMPLE_RATE

WEIGHTS = Path(sys.prefix, "test-weights", "senko")  # scripts/test puts them there
CONFIG = """
pipeline:
  name: pyannote.audio.pipelines.SpeakerDiarization
  params: {clustering: VBxClustering, segmentation: $model/segmentation, embedding: $model/embedding, plda: $model/plda,
           segmentation_step: 0.3, embedding_exclude_overlap: true}
params:
  clustering: {threshold: 0.6, Fa: 0.15, Fb: 0.8}
  segmentation: {min_duration_off: 0.0}
"""


def embedding_class():
    from pyannote.audio import Model
    from torchaudio.compliance import kaldi

    class Embedding(Model):
        """CAM++ on the frames of one speaker."""

        dimension = 192

        def __init__(self, sample_rate=SAMPLE_RATE, num_channels=1):
            super().__init__()
            self.network = runpy.run_path(WEIGHTS / "camplusplus.py")["CAMPPlus"](embedding_size=192)
            self.network.xvector.dense.nonlinear.relu = torch.nn.Identity()

        def forward(self, waveforms, weights=None):
            vectors = torch.full((len(waveforms), 192), torch.nan)
            for i, waveform in enumerate(waveforms):
                bank = kaldi.fbank(waveform, num_mel_bins=80)
                if weights is not None:
                    bank = bank[torch.nn.functional.interpolate(weights[i, None, None], len(bank))[0, 0] > 0.5]
                if len(bank) > 20:
                    vectors[i] = self.network((bank - bank.mean(0))[None]).flatten()
            return vectors

    return Embedding


def __getattr__(name):  # pyannote finds the class by the name in its checkpoint
    if name != "Embedding":
        raise AttributeError(name)
    return embedding_class()


def build(folder):
    if not WEIGHTS.exists():
        pytest.skip("run the tests by scripts/test, which fetches the speaker weights")
    for name in ("segmentation", "embedding", "plda"):
        (folder / name).mkdir()
    (folder / "config.yaml").write_text(CONFIG)
    segmentation = WEIGHTS / "models" / "pyannote_segmentation_3.0" / "pytorch_model.bin"
    (folder / "segmentation" / "pytorch_model.bin").symlink_to(segmentation)
    checkpoint = torch.load(segmentation, "cpu", weights_only=False)
    checkpoint["pyannote.audio"]["architecture"] = {"module": __name__, "class": "Embedding"}
    tensors = torch.load(next(WEIGHTS.glob("models/*/campplus_cn_en_common.pt")), "cpu")
    checkpoint |= {
        "state_dict": {f"network.{name}": tensor for name, tensor in tensors.items()},
        "hyper_parameters": {},
    }
    torch.save(checkpoint, folder / "embedding" / "pytorch_model.bin")
    np.savez(folder / "plda" / "xvec_transform.npz", mean1=np.zeros(192), mean2=np.zeros(192), lda=np.eye(192))
    np.savez(folder / "plda" / "plda.npz", mu=np.zeros(192), tr=np.eye(192), psi=np.ones(192))
    return str(folder)
