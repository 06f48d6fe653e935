"""Finding a Whisper checkpoint on the hub or on disk, and reading it."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from asr.errors import bad_option
from asr.whisper.checkpoint.dimensions import ModelDimensions, parse_dimensions
from asr.whisper.checkpoint.hub import model_folder, verify_download, weight_files


@dataclass(frozen=True)
class Checkpoint:
    shape: ModelDimensions
    read: Callable[[str], np.ndarray | None]  # a tensor by its name in transformers' layout
    fingerprint: str | None  # changes when the weights do
    verify: Callable[[], None] = lambda: None  # raises `UsageError` if the files are damaged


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


@contextmanager
def checkpoint_errors(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise bad_option("model", model, f"not a Whisper checkpoint in transformers' layout: {error}") from None


def open_checkpoint(model: str, say: Callable[[str], None] = lambda message: None) -> Checkpoint:
    folder = model_folder(model, say)
    with checkpoint_errors(model):
        config, generation = folder / "config.json", folder / "generation_config.json"
        shape = parse_dimensions(
            json.loads(config.read_bytes()), json.loads(generation.read_bytes()) if generation.exists() else {}
        )
        if not (files := weight_files(folder)):
            raise ValueError("it has no model.safetensors or pytorch_model.bin")
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return Checkpoint(shape, partial(_read, files), repr(stamps), partial(verify_download, model, files))


def random_checkpoint(shape: ModelDimensions, scale: float = 0.02) -> Checkpoint:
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
