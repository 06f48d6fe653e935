"""The engine, compared with openai-whisper on the same weights."""

import itertools
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import whisper
from safetensors.torch import load_file, save_file
from support import RECORDINGS, error_rate, speech
from whisper.timing import find_alignment

from asr.errors import RunError
from asr.whisper.backends.floats import FloatBackend
from asr.whisper.backends.int8.tile import best_isa
from asr.whisper.checkpoint.assets import tokenizer_for
from asr.whisper.checkpoint.hub import model_folder
from asr.whisper.checkpoint.reader import open_checkpoint
from asr.whisper.decode import Decoder, Request
from asr.whisper.engine import Engine
from asr.whisper.load import choose_backend
from asr.whisper.model import Model
from asr.whisper.weights import load_weights

FLOATS = FloatBackend("cpu")
CLIPS = [(0, 9), (9, 36), (36, 41), (41, 60), (60, 63)]
# From transformers' tensor names to openai-whisper's.
RENAMES = {
    r"^model\.": "", "layers": "blocks", "fc1": "mlp.0", "fc2": "mlp.2", "final_layer_norm": "mlp_ln",
    "self_attn_layer_norm": "attn_ln", "encoder_attn_layer_norm": "cross_attn_ln", "self_attn": "attn",
    "encoder_attn": "cross_attn", "q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "out",
    r"embed_positions\.weight": "positional_embedding", "embed_tokens": "token_embedding",
    r"encoder\.layer_norm": "encoder.ln_post", r"decoder\.layer_norm": "decoder.ln",
}  # fmt: skip


@pytest.fixture(scope="module")
def weights():
    return load_weights(open_checkpoint("tiny"), FLOATS)


@pytest.fixture(scope="module")
def reference(weights):
    """openai-whisper's model, with the same weights and alignment heads."""
    model = whisper.Whisper(whisper.ModelDimensions(80, 1500, 384, 6, 4, 51865, 448, 384, 6, 4))
    tensors = load_file(model_folder("tiny", print) / "model.safetensors")
    for old, new in RENAMES.items():
        tensors = {re.sub(old, new, name): tensor for name, tensor in tensors.items()}
    model.load_state_dict(tensors)
    heads = torch.zeros(4, 6, dtype=torch.bool)
    heads[tuple(zip(*weights.shape.alignment_heads))] = True
    model.alignment_heads = heads.to_sparse()
    return model.eval()


@torch.inference_mode()
def decode(weights, requests, merges=False, **options):
    decoder = Decoder(Model(weights, 8, merges), **options)
    for request in requests:
        decoder.add([request])
    return decoder.finish()


@pytest.fixture(scope="module")
def unmerged(weights):
    """The clips, decoded in float32 without frame merging."""
    return decode(weights, [Request(speech(*clip)) for clip in CLIPS])


@pytest.fixture(scope="module")
def merged(weights):
    """The clips, decoded in float32 with frame merging."""
    return decode(weights, [Request(speech(*clip)) for clip in CLIPS], merges=True)


def error_rate_between(weights, *batches):
    """The error rate of the second batch's text, with the first as the reference."""
    detokenize = tokenizer_for(weights.shape).decode
    return error_rate(*(" ".join(detokenize(result.tokens) for result in results) for results in batches))


@pytest.mark.parametrize("number", [0, 1, 2])
def test_tokens_probabilities_and_word_times_are_openai_whispers(weights, reference, unmerged, number):
    samples = speech(*CLIPS[number])
    ours = unmerged[number]
    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(samples))
    theirs = whisper.decode(reference, mel, whisper.DecodingOptions(without_timestamps=True, fp16=False))
    assert (ours.tokens, ours.language) == (theirs.tokens, theirs.language)
    assert ours.language_probs["en"] == pytest.approx(whisper.detect_language(reference, mel)[1]["en"], abs=1e-3)
    assert ours.no_speech_prob == pytest.approx(theirs.no_speech_prob, abs=1e-3)
    words = find_alignment(reference, tokenizer_for(weights.shape), theirs.tokens, mel, len(samples) // 160)
    first_tokens = np.cumsum([0, *(len(word.tokens) for word in words)])
    assert ours.edges[first_tokens[:-1]] == pytest.approx([word.start for word in words], abs=0.021)
    probs = [ours.probs[a:b].mean() for a, b in itertools.pairwise(first_tokens)]
    assert probs[:-1] == pytest.approx([word.probability for word in words[:-1]], abs=1e-3)


def test_a_prompt_is_fed_as_openai_whisper_feeds_it_beside_a_row_without_one(weights, reference, unmerged):
    prompt = "Buckets, hash functions, linear probing. " * 6
    prompted, plain = decode(weights, [Request(speech(9, 36), "en", lambda _: prompt), Request(speech(0, 9))])
    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(speech(9, 36)))
    tokens = tokenizer_for(weights.shape).encode(" " + prompt)
    options = whisper.DecodingOptions(language="en", prompt=tokens, without_timestamps=True, fp16=False)
    assert prompted.tokens == whisper.decode(reference, mel, options).tokens
    assert plain.tokens == unmerged[0].tokens


def test_the_gpus_padded_batches_and_stride_give_the_same_result(weights, unmerged):
    for padded, plain in zip(decode(weights, [Request(speech(*clip)) for clip in CLIPS], stride=8), unmerged):
        assert padded.tokens == plain.tokens
        assert padded.edges == pytest.approx(plain.edges, abs=0.021)


@pytest.mark.skipif(not best_isa(), reason="int8 needs AVX2")
def test_int8_matches_floats_and_does_not_depend_on_the_rest_of_the_batch(unmerged):
    int8 = load_weights(open_checkpoint("tiny"), choose_backend("cpu"))
    batched = decode(int8, [Request(speech(*clip)) for clip in CLIPS], merges=True)
    assert error_rate_between(int8, unmerged, batched) < 0.04
    [alone] = decode(int8, [Request(speech(*CLIPS[3]))], merges=True)
    assert (alone.tokens, alone.probs.tolist()) == (batched[3].tokens, batched[3].probs.tolist())


class FakeGpuBackend(FloatBackend):
    """Takes the GPU's code paths, but runs on the CPU."""

    on_gpu = True

    def capture(self, step):
        return step

    def batch_size(self, shape):
        return 8


def test_the_gpus_way_of_batching_and_merging_changes_no_word(weights, unmerged, merged):
    backend = FakeGpuBackend("cpu")
    backend.dtype = torch.float32
    with Engine(replace(weights, backend=backend), cores=2) as engine:
        results = [future.result() for future in [engine.submit(Request(speech(*clip))) for clip in CLIPS]]
    assert [result.tokens for result in results] == [result.tokens for result in merged]
    assert np.concat([r.edges for r in results]) == pytest.approx(np.concat([r.edges for r in merged]), abs=0.021)
    assert error_rate_between(weights, unmerged, results) < 0.04


def test_float16_matches_float32(merged):
    with Engine(load_weights(open_checkpoint("tiny"), FakeGpuBackend("cpu")), cores=1, batch=1) as engine:
        result = engine.submit(Request(speech(*CLIPS[4]))).result()
    assert result.tokens == merged[4].tokens
    assert result.probs == pytest.approx(merged[4].probs, abs=0.03)


def test_a_step_stays_on_its_device_and_never_synchronizes():
    """A CUDA graph needs both. On the "meta" device, reading a value or mixing in a CPU tensor raises an error."""
    decoder = Decoder(Model(load_weights(open_checkpoint("tiny"), FloatBackend("meta")), 4, merges=False))
    decoder.add([Request(speech(0, 3))] * 3)
    decoder._prefill([[1, 2, 3]] * 3)
    decoder._step(4, 128)
    attention = decoder._alignment_attention(0, [tokenizer_for(decoder.model.shape).sot, 1], 5, speech(0, 3))
    assert (attention.shape, attention.device.type) == ((6, 150), "meta")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_matches_the_cpu(weights, merged):
    with Engine(load_weights(open_checkpoint("tiny"), choose_backend("cuda")), cores=1, batch=4) as engine:
        results = [future.result() for future in [engine.submit(Request(speech(*clip))) for clip in CLIPS * 2]]
    assert error_rate_between(weights, merged * 2, results) < 0.02


@pytest.mark.skipif(not best_isa(), reason="int8 needs AVX2")
def test_recognition_on_int8_imports_no_torch(tmp_path):
    call = "pipeline.transcribe(*sys.argv[1:], recognition=pipeline.Recognition('tiny', device='cpu'))"
    program = f"import sys, pipeline; print({call}.outcomes[0].status, 'torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program, RECORDINGS[0], tmp_path], text=True)
    assert printed.split() == ["done", "False"]


def test_running_out_of_memory_halves_the_batch(weights, merged, monkeypatch):
    finish = Decoder.finish

    def finish_with_little_memory(decoder):
        if decoder.model.rows > 2:
            raise torch.OutOfMemoryError
        return finish(decoder)

    monkeypatch.setattr(Decoder, "finish", finish_with_little_memory)
    with Engine(weights, cores=1, batch=8) as engine:
        futures = [engine.submit(Request(speech(*CLIPS[i]))) for i in (0, 2, 4)]
        assert [future.result().tokens for future in futures] == [merged[i].tokens for i in (0, 2, 4)]
        assert engine.batch == 2


def test_no_repeats_leaves_no_repeated_4gram(weights):
    repetitive = Request(np.tile(speech(0, 2.4), 8), "en")
    unconstrained, constrained = decode(weights, [repetitive, replace(repetitive, no_repeats=True)])

    def repeated_4grams(tokens):
        ngrams = list(zip(*(tokens[i:] for i in range(4))))
        return len(ngrams) - len(set(ngrams))

    assert repeated_4grams(unconstrained.tokens) > 0
    assert repeated_4grams(constrained.tokens) == 0


def test_a_fine_tune_in_a_folder_loads_sharded_and_without_alignment_heads(tmp_path, merged):
    source = model_folder("tiny", print)
    (tmp_path / "config.json").write_bytes((source / "config.json").read_bytes())
    (tmp_path / "generation_config.json").write_text(json.dumps({"language": "english"}))
    tensors = list(load_file(source / "model.safetensors").items())
    for part in (0, 1):
        save_file(dict(tensors[part::2]), tmp_path / f"model-0000{part + 1}-of-00002.safetensors")
    with Engine(load_weights(open_checkpoint(str(tmp_path)), FLOATS), cores=1) as engine:
        assert engine.submit(Request(speech(*CLIPS[0]))).result().tokens == merged[0].tokens
        assert engine.language == "en"


def test_a_checkpoint_may_have_an_untied_output_matrix(weights, unmerged):
    tiny = open_checkpoint("tiny")
    sharper = 2 * tiny.read("decoder.embed_tokens.weight")
    untied = replace(tiny, read=lambda name: sharper if name == "proj_out.weight" else tiny.read(name))
    [decoded] = decode(load_weights(untied, FLOATS), [Request(speech(*CLIPS[0]))])
    assert decoded.tokens == unmerged[0].tokens
    assert decoded.probs.mean() > unmerged[0].probs.mean()


def test_cached_weights_need_no_hub(weights, monkeypatch):
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: pytest.fail("the hub was asked"))
    assert open_checkpoint("openai/whisper-tiny").shape == weights.shape


@pytest.mark.parametrize("backend", [FLOATS, choose_backend("cpu")], ids=["torch", "default"])
def test_a_window_of_nans_fails_without_affecting_other_windows(backend):
    with Engine(load_weights(open_checkpoint("tiny"), backend), cores=1, batch=2) as engine:
        clean = engine.submit(Request(speech(0, 3))).result()
        with_nans, in_same_batch = map(engine.submit, (Request(np.full(400_000, np.nan, "f")), Request(speech(0, 3))))
        with pytest.raises(RunError, match="not finite"):
            with_nans.result()
        later = [engine.submit(Request(speech(0, 3))) for _ in range(2)]
        assert [future.result().tokens for future in (in_same_batch, *later)] == [clean.tokens] * 3


def test_a_window_that_overflows_in_float16_is_decoded_in_float32(weights, merged):
    half = load_weights(open_checkpoint("tiny"), FakeGpuBackend("cpu"))
    half.layers["decoder.3.down"]["bias"][0] = torch.inf
    with Engine(half, cores=1, batch=1, in_float32=lambda: weights) as engine:
        assert engine.submit(Request(speech(*CLIPS[4]))).result().tokens == merged[4].tokens
