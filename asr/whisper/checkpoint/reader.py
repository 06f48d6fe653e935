"""Reading a Whisper checkpoint's dimensions and tensors."""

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
    """A Whisper model's dimensions, and access to its tensors, which are read on demand."""

    shape: ModelDimensions
    read: Callable[[str], np.ndarray | None]  # a tensor by its name in transformers' layout; None if it is absent
    fingerprint: str | None  # changes when the weight files do; None if there are no files
    verify: Callable[[], None] = lambda: None  # raises `UsageError` if the files are damaged


def _read_tensor(files: list[Path], name: str) -> np.ndarray | None:
    """Read a tensor from the first file that has it, with or without the prefix "model.", or return None.

    torch is imported only for what numpy can't read: pickled tensors, and bfloat16.
    """
    possible_keys = {name, f"model.{name}"}
    for file in files:
        if file.suffix == ".bin":
            import torch

            tensors = torch.load(file, "cpu", mmap=True, weights_only=True)
            if matching_keys := possible_keys.intersection(tensors):
                return tensors[matching_keys.pop()].float().numpy().copy()
        elif matching_keys := possible_keys.intersection((handle := safe_open(file, "np")).keys()):
            key = matching_keys.pop()
            if handle.get_slice(key).get_dtype() == "BF16":
                return safe_open(file, "pt").get_tensor(key).float().numpy()
            return np.require(handle.get_tensor(key), requirements=["OWNDATA", "WRITEABLE"])
    return None


@contextmanager
def checkpoint_errors(model: str) -> Iterator[None]:
    """Turn the errors from reading a malformed checkpoint into a `UsageError` about the `model` option."""
    try:
        yield
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise bad_option("model", model, f"not a Whisper checkpoint in transformers' layout: {error}") from None


def open_checkpoint(model: str, say: Callable[[str], None] = lambda message: None) -> Checkpoint:
    """Find or download a model, and read its configuration. `say` is given a message before any download."""
    folder = model_folder(model, say)
    with checkpoint_errors(model):
        config = json.loads((folder / "config.json").read_bytes())
        generation_path = folder / "generation_config.json"
        generation_config = json.loads(generation_path.read_bytes()) if generation_path.exists() else {}
        shape = parse_dimensions(config, generation_config)
        if not (files := weight_files(folder)):
            raise ValueError("it has no model.safetensors or pytorch_model.bin")
    file_stats = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return Checkpoint(shape, partial(_read_tensor, files), repr(file_stats), partial(verify_download, model, files))


def random_checkpoint(shape: ModelDimensions, scale: float = 0.02) -> Checkpoint:
    """Seeded random weights, for checking and timing the arithmetic without a download."""
    width = shape.width
    sizes = {  # a tensor gets the size of the first pattern that its name matches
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
        rng = np.random.default_rng(list(name.encode()))
        return None if size is None else scale * rng.standard_normal(size, np.float32) + name.endswith("norm.weight")

    return Checkpoint(shape, read, None)
