"""A checkpoint's tensors, fused and converted for one backend."""

import hashlib
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from asr.errors import UsageError
from asr.files import replacing
from asr.whisper.backends.interface import Array, Backend, Layer
from asr.whisper.checkpoint.dimensions import ModelDimensions
from asr.whisper.checkpoint.reader import Checkpoint

_LAYOUT = 3  # raise it when prepared weights change form
_CHECKSUM = "checksum"


@dataclass(frozen=True)
class Weights:
    shape: ModelDimensions
    layers: dict[str, Layer]
    backend: Backend


def _convert(checkpoint: Checkpoint, backend: Backend) -> dict[str, Layer]:
    shape = checkpoint.shape
    checkpoint.verify()

    def need(name: str) -> np.ndarray:
        if (tensor := checkpoint.read(name)) is None:
            raise KeyError(f"it lacks the tensor {name}")
        if not np.isfinite(tensor).all():  # quantizing would hide this
            raise UsageError(f"the model's weights are damaged: {name} is not finite")
        return tensor

    def floats(values: np.ndarray) -> Array:
        return backend.array(values, backend.dtype)

    def layer(weight: np.ndarray, bias: np.ndarray, norm: str | None = None) -> Layer:
        made = {"weight": backend.prepare(weight), "bias": floats(bias)}
        return made | {"norm": floats(np.stack([need(f"{norm}.weight"), need(f"{norm}.bias")]))} if norm else made

    def fused(*names: str, norm: str | None = None) -> Layer:
        biases = [np.zeros(shape.width) if name.endswith("k_proj") else need(f"{name}.bias") for name in names]
        return layer(np.concat([need(f"{name}.weight") for name in names]), np.concat(biases), norm)

    def convolution(name: str) -> np.ndarray:
        """As a matrix over three frames, one after another."""
        return need(f"encoder.{name}.weight").mT.reshape(shape.width, -1)

    layers: dict[str, Layer] = {}
    for side, count in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        for i in range(count):
            at, to = f"{side}.layers.{i}.", f"{side}.{i}."
            layers[to + "qkv"] = fused(*(f"{at}self_attn.{x}_proj" for x in "qkv"), norm=at + "self_attn_layer_norm")
            layers[to + "out"] = fused(at + "self_attn.out_proj")
            layers[to + "up"] = fused(at + "fc1", norm=at + "final_layer_norm")
            layers[to + "down"] = fused(at + "fc2")
            if side == "decoder":
                layers[to + "query"] = fused(at + "encoder_attn.q_proj", norm=at + "encoder_attn_layer_norm")
                layers[to + "audio"] = fused(*(f"{at}encoder_attn.{x}_proj" for x in "kv"), norm="encoder.layer_norm")
                layers[to + "mix"] = fused(at + "encoder_attn.out_proj")

    tokens = need("decoder.embed_tokens.weight")
    output = checkpoint.read("proj_out.weight")
    spare = (0, -len(tokens) % 64), (0, 0)
    if output is None or np.array_equal(output, tokens):  # as in all of OpenAI's models, the one matrix serves both
        output = tokens
    else:
        layers["tokens"] = {"weight": backend.prepare(np.pad(tokens, spare))}
    output = np.pad(output, spare)
    layers["logits"] = layer(output, np.zeros(len(output)), "decoder.layer_norm")
    layers["mel"] = {"weight": floats(convolution("conv1")), "bias": floats(need("encoder.conv1.bias"))}
    layers["stride"] = layer(convolution("conv2"), need("encoder.conv2.bias"))
    layers["positions"] = {side: floats(need(f"{side}.embed_positions.weight")) for side in ("encoder", "decoder")}
    return layers


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    total = 0
    for name, array in arrays.items():
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return np.array([total], np.uint32)


def _save(layers: dict[str, Layer], path: Path) -> None:
    """As one record of a .npy file, with a field for each array, and a last one for their checksum."""
    arrays = {f"{name}/{part}": array for name, layer in layers.items() for part, array in layer.items()}
    arrays[_CHECKSUM] = _checksum(arrays)
    fields = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    with replacing(path, durable=True) as file:
        np.lib.format.write_array_header_2_0(file, {"descr": fields, "fortran_order": False, "shape": (1,)})
        file.writelines(np.ascontiguousarray(array).data for array in arrays.values())


def _mapped(path: Path) -> dict[str, Layer]:
    record = np.asarray(np.load(path, mmap_mode="c", max_header_size=1 << 20))
    arrays = {field: record[field][0] for field in record.dtype.names or ()}
    if not np.array_equal(arrays.pop(_CHECKSUM, ()), _checksum(arrays)):
        raise ValueError("the prepared weights are damaged")
    layers: dict[str, Layer] = {}
    for field, array in arrays.items():
        name, part = field.split("/")
        layers.setdefault(name, {})[part] = array
    return layers


def _quantized(checkpoint: Checkpoint, backend: Backend) -> dict[str, Layer]:
    """Quantized once, then kept in the user's cache and memory-mapped. Without room there, it works from memory."""
    key = hashlib.sha256(f"{_LAYOUT} {checkpoint.fingerprint}".encode()).hexdigest()[:24]
    path = user_cache_path("lecsum") / f"int8-{key}.npy"
    with suppress(Exception):  # a damaged header raises many kinds of error
        return _mapped(path)
    layers = _convert(checkpoint, backend)
    with suppress(OSError, ValueError):
        _save(layers, path)
        return _mapped(path)
    return layers


def load_weights(checkpoint: Checkpoint, backend: Backend) -> Weights:
    load = _quantized if backend.quantized and checkpoint.fingerprint else _convert
    return Weights(checkpoint.shape, load(checkpoint, backend), backend)
