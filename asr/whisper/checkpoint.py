"""Finding a Whisper checkpoint on the hub or on disk, and reading it."""

import fnmatch
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from asr.transcript import UsageError, cause

SIZES = "tiny tiny.en base base.en small small.en medium medium.en large large-v2 large-v3 large-v3-turbo".split()
ALIASES = {"turbo": "large-v3-turbo", "large": "large-v3"}
_HUB_NAMES = {size: size for size in SIZES} | ALIASES | {"large-v1": "large"}
_FIRST_LANGUAGE_TOKEN = 50259
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "pytorch_model.bin", "pytorch_model-*-of-*.bin")


@dataclass(frozen=True)
class Shape:
    mels: int
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    vocabulary: int
    languages: int  # 0 for an English-only model
    alignment_heads: tuple[tuple[int, int], ...]  # (layer, head) pairs whose attention follows time
    frames: int = 1500
    positions: int = 448
    language: str | int | None = None  # the one that a fine-tune was made for: its name, or its place in the list

    @property
    def audio_values(self) -> int:
        """How many keys and values the decoder caches for one window."""
        return 2 * self.decoder_layers * self.width * self.frames


@dataclass(frozen=True)
class Checkpoint:
    shape: Shape
    read: Callable[[str], np.ndarray | None]  # a tensor by its name in transformers' layout
    fingerprint: str | None  # changes when the weights do
    verify: Callable[[], None] = lambda: None  # raises `UsageError` if the files are damaged


def _weight_files(folder: Path) -> list[Path]:
    return next((files for pattern in _WEIGHTS if (files := sorted(folder.glob(pattern)))), [])


def _complete(folder: Path) -> bool:
    files = _weight_files(folder)
    expected = int(files[0].stem.rsplit("-", 1)[1]) if files and "-of-" in files[0].name else 1
    return (folder / "config.json").exists() and len(files) == expected


def _download(repository: str) -> Path:
    """File by file in this thread: `snapshot_download` starts threads that outlast Ctrl-C."""
    from huggingface_hub import hf_hub_download, list_repo_files

    listed = list_repo_files(repository)
    weights = next(filter(None, (fnmatch.filter(listed, pattern) for pattern in _WEIGHTS)), [])
    for name in (*fnmatch.filter(listed, "generation_config.json"), *weights):
        hf_hub_download(repository, name)
    return Path(hf_hub_download(repository, "config.json")).parent


def locate(model: str, say: Callable[[str], None]) -> Path:
    """The folder of a model's files. The hub is asked only if they aren't cached."""
    if Path(model).expanduser().is_dir() and (model not in SIZES or _complete(Path(model))):
        return Path(model).expanduser()
    from huggingface_hub import try_to_load_from_cache

    repository = f"openai/whisper-{_HUB_NAMES[model]}" if model in _HUB_NAMES else model
    if repository.count("/") != 1 or repository.startswith((".", "/", "~")):
        raise UsageError(f"--model {model}: not a folder, a hub name such as owner/name, or one of {', '.join(SIZES)}")
    try:
        cached = try_to_load_from_cache(repository, "config.json")
        if isinstance(cached, str) and _complete(Path(cached).parent):
            return Path(cached).parent
        say(f"Downloading {repository}, once")
        return _download(repository)
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        raise UsageError(f"--model {model}: not cached, and it could not be downloaded: {cause(error)}") from None


def _forced_language(config: dict[str, Any], languages: int) -> int | None:
    """The place among Whisper's languages of the one that `forced_decoder_ids` sets."""
    forced = (token - _FIRST_LANGUAGE_TOKEN for _, token in config.get("forced_decoder_ids") or () if token)
    return next((place for place in forced if 0 <= place < languages), None)


def _shape(config: dict[str, Any], generation: dict[str, Any]) -> Shape:
    layers, heads, vocabulary = config["decoder_layers"], config["decoder_attention_heads"], config["vocab_size"]
    if config.get("eos_token_id") not in (50256, 50257) or config["d_model"] != 64 * heads:
        raise ValueError("its vocabulary or its attention heads are not Whisper's")
    languages = len(generation.get("lang_to_id", ())) or min(vocabulary - 51766, 100)
    listed = [(layer, head) for layer, head in generation.get("alignment_heads") or () if layer < layers]
    upper_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    language = generation.get("language")
    if not isinstance(language, str):
        # OpenAI's config.json files force English, language 0, and fine-tunes inherit that without meaning it.
        language = _forced_language(generation, languages)
        language = _forced_language(config, languages) or None if language is None else language
    return Shape(
        config["num_mel_bins"],
        config["d_model"],
        heads,
        config["encoder_layers"],
        layers,
        vocabulary,
        languages if config["eos_token_id"] == 50257 else 0,
        tuple(sorted(listed or upper_half[:: max(1, len(upper_half) // 32)])),
        config["max_source_positions"],
        config["max_target_positions"],
        language.strip("<|>").lower() if isinstance(language, str) else language,
    )


def _read(files: list[Path], name: str) -> np.ndarray | None:
    """torch is imported only for what numpy can't read: pickled tensors, and bfloat16."""
    spellings = {name, f"model.{name}"}
    for file in files:
        if file.suffix == ".bin":
            import torch

            tensors = torch.load(file, "cpu", mmap=True, weights_only=True)
            if found := spellings.intersection(tensors):
                return tensors[found.pop()].float().numpy().copy()
        elif found := spellings.intersection((handle := safe_open(file, "np")).keys()):
            key = found.pop()
            if handle.get_slice(key).get_dtype() == "BF16":
                return safe_open(file, "pt").get_tensor(key).float().numpy()
            return np.require(handle.get_tensor(key), requirements=["OWNDATA", "WRITEABLE"])
    return None


def _verify(model: str, files: list[Path]) -> None:
    """The hub's cache links each large file to a blob that is named by its SHA-256."""
    for blob in (file.resolve() for file in files):
        if blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name):
            with blob.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != blob.name:
                    raise UsageError(
                        f"--model {model}: its download is damaged; delete {blob.parents[1]} and run again"
                    )


@contextmanager
def reading(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise UsageError(f"--model {model}: not a Whisper checkpoint in transformers' layout: {error}") from None


def open_checkpoint(model: str, say: Callable[[str], None] = lambda message: None) -> Checkpoint:
    folder = locate(model, say)
    with reading(model):
        config, generation = folder / "config.json", folder / "generation_config.json"
        shape = _shape(
            json.loads(config.read_bytes()), json.loads(generation.read_bytes()) if generation.exists() else {}
        )
        if not (files := _weight_files(folder)):
            raise ValueError("it has no model.safetensors or pytorch_model.bin")
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return Checkpoint(shape, partial(_read, files), repr(stamps), partial(_verify, model, files))


def random_checkpoint(shape: Shape, scale: float = 0.02) -> Checkpoint:
    """Seeded random weights, for checking and timing the arithmetic without a download."""
    width = shape.width
    sizes = {
        "proj_out": None,
        r"fc1\.bias": (4 * width,),
        r"bias|norm\.weight": (width,),
        "fc1": (4 * width, width),
        "fc2": (width, 4 * width),
        "conv1": (width, shape.mels, 3),
        "conv2": (width, width, 3),
        "embed_tokens": (shape.vocabulary, width),
        "encoder.embed": (shape.frames, width),
        "decoder.embed": (shape.positions, width),
        "": (width, width),
    }

    def read(name: str) -> np.ndarray | None:
        size = next(size for pattern, size in sizes.items() if re.search(pattern, name))
        draw = np.random.default_rng(list(name.encode()))
        return None if size is None else scale * draw.standard_normal(size, np.float32) + name.endswith("norm.weight")

    return Checkpoint(shape, read, None)
