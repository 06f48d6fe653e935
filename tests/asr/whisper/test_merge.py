import numpy as np
import pytest

from asr.whisper.backends.floats import FloatBackend
from asr.whisper.load import choose_backend
from asr.whisper.merge import merge_frames

FLOATS = FloatBackend("cpu")


def test_merging_joins_only_the_most_similar_pairs_and_shortens_the_padding():
    x = np.random.default_rng(0).standard_normal((1500, 8), np.float32)
    x[11], x[21] = x[10], -x[20]
    [merged], [sizes] = merge_frames(FLOATS, FLOATS.array(x[None]), [1000])
    group = np.repeat(np.arange(len(sizes)), sizes)
    assert group[10] == group[11]
    assert group[20] != group[21]
    assert sizes[group[:1000]].max() == 2
    assert len(merged) == 704


@pytest.mark.parametrize("backend", [FLOATS, choose_backend("cpu")], ids=["torch", "default"])
def test_merging_loses_no_frame_of_any_window(backend):
    speech_frames = [1, 2, 7, 1500, 1499, 999]
    x = np.random.default_rng(0).standard_normal((len(speech_frames), 1500, 8), np.float32)
    merged, sizes = merge_frames(backend, backend.array(x), speech_frames)
    assert sizes.sum(1).tolist() == [1500] * len(speech_frames)
    assert (sizes[..., None] * backend.to_numpy(merged)).sum(1) == pytest.approx(x.sum(1), abs=1e-3)
