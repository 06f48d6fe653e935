"""Finding, reading and caching a model's weights."""

import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from support import speech, write_media

import pipeline
from asr.errors import UsageError
from asr.whisper.backends.floats import FloatBackend
from asr.whisper.backends.int8.tile import best_isa
from asr.whisper.checkpoint.assets import fine_tune_language
from asr.whisper.checkpoint.hub import model_folder
from asr.whisper.checkpoint.reader import open_checkpoint
from asr.whisper.load import choose_backend
from asr.whisper.weights import load_weights

FLOATS = FloatBackend("cpu")


@pytest.mark.skipif(not best_isa(), reason="int8 needs AVX2")
@pytest.mark.parametrize(
    ("damage_start", "damage_end"), [(0, None), (50, None), (10_000_000, None), (200, 220), (10_000_000, 10_004_096)]
)
def test_prepared_weights_that_are_damaged_are_made_again(tmp_path, monkeypatch, damage_start, damage_end):
    """The bytes in the damaged range are zeroed. If it has no end, the file is truncated instead."""
    monkeypatch.setattr("asr.whisper.weights.user_cache_path", lambda _: tmp_path)
    load_weights(open_checkpoint("tiny"), choose_backend("cpu"))
    [path] = tmp_path.iterdir()
    intact = path.read_bytes()
    tail = bytes(damage_end - damage_start) + intact[damage_end:] if damage_end else b""
    path.write_bytes(intact[:damage_start] + tail)
    load_weights(open_checkpoint("tiny"), choose_backend("cpu"))
    assert path.read_bytes() == intact


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_weights_are_read_in_each_published_form(tmp_path, name, dtype):
    (tmp_path / "config.json").write_bytes((model_folder("tiny", print) / "config.json").read_bytes())
    save = torch.save if name.endswith(".bin") else save_file
    save({"model.encoder.conv1.bias": torch.tensor([0.5, -3], dtype=dtype)}, tmp_path / name)
    read = open_checkpoint(str(tmp_path)).read
    assert read("encoder.conv1.bias").tolist() == [0.5, -3]
    assert read("proj_out.weight") is None


def test_an_unknown_name_or_an_empty_folder_is_a_usage_error(tmp_path):
    for name in ("smal", str(tmp_path)):
        with pytest.raises(UsageError, match=r"^model "):
            open_checkpoint(name)


def test_weights_with_a_nan_fail_and_store_nothing(tmp_path):
    tensors = load_file(model_folder("tiny", print) / "model.safetensors")
    tensors["model.encoder.layers.0.fc1.weight"][0, 0] = torch.nan
    save_file(tensors, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_bytes((model_folder("tiny", print) / "config.json").read_bytes())
    path = write_media(tmp_path / "a.wav", speech(0, 4))
    with pytest.raises(UsageError, match="not finite"):
        pipeline.transcribe(path, tmp_path / "out", recognition=pipeline.Recognition(str(tmp_path)))
    assert not list(tmp_path.glob("out/.lecsum/transcripts/*.json"))


def test_the_error_for_a_damaged_download_names_the_folder_to_delete(tmp_path, monkeypatch):
    folder = shutil.copytree(
        model_folder("tiny", print).parents[1], tmp_path / "models--openai--whisper-tiny", symlinks=True
    )
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with next(folder.glob("snapshots/*/model.safetensors")).open("r+b") as file:
        file.seek(50_000_000)
        file.write(bytes(4096))
    with pytest.raises(UsageError, match=f"damaged; delete {re.escape(str(folder))}"):
        load_weights(open_checkpoint("tiny"), FLOATS)


@pytest.mark.parametrize(
    ("config_token", "generation_token", "language"),
    [(50259, None, None), (50260, None, "zh"), (50259, 50261, "de"), (50260, 50259, "en")],
)
def test_a_fine_tunes_forced_language_counts_but_not_the_english_that_all_inherit(
    tmp_path, config_token, generation_token, language
):
    """Tokens 50259, 50260 and 50261 are English, Chinese and German. The stock config.json forces English."""
    for name, token in (("config.json", config_token), ("generation_config.json", generation_token)):
        settings = json.loads((model_folder("tiny", print) / name).read_bytes())
        (tmp_path / name).write_text(json.dumps(settings | {"forced_decoder_ids": [[1, token], [2, 50359]]}))
    (tmp_path / "model.safetensors").touch()
    assert fine_tune_language(open_checkpoint(str(tmp_path)).shape) == language
