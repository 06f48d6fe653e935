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

_LAYOUT_VERSION = 3  # part of the cache key: raise it when the format of prepared weights changes
_CHECKSUM_FIELD = "checksum"


@dataclass(frozen=True)
class Weights:
    """A model's layers in one backend's format.

    The keys of `layers` are also stored in the cache of quantized weights:

    * "mel" and "stride" are the encoder's two convolutions, and "positions" has the positional embeddings.
    * In every block, such as "encoder.0.", "qkv" and "out" are self-attention, and "up" and "down" are the MLP.
    * In a decoder block, "query", "audio" and "mix" are cross-attention's query, key-value and output projections.
    * "logits" is the output projection. It is the token embedding too, unless there is a separate "tokens".
    """

    shape: ModelDimensions
    layers: dict[str, Layer]
    backend: Backend


def _convert_layers(checkpoint: Checkpoint, backend: Backend) -> dict[str, Layer]:
    """Read every layer from the checkpoint, and put it in the backend's format."""
    shape = checkpoint.shape
    checkpoint.verify()

    def read_tensor(name: str) -> np.ndarray:
        if (tensor := checkpoint.read(name)) is None:
            raise KeyError(f"it lacks the tensor {name}")
        if not np.isfinite(tensor).all():  # quantizing would hide this
            raise UsageError(f"the model's weights are damaged: {name} is not finite")
        return tensor

    def as_floats(values: np.ndarray) -> Array:
        return backend.array(values, backend.dtype)

    def layer(weight: np.ndarray, bias: np.ndarray, norm: str | None = None) -> Layer:
        arrays = {"weight": backend.prepare(weight), "bias": as_floats(bias)}
        if norm:
            arrays["norm"] = as_floats(np.stack([read_tensor(f"{norm}.weight"), read_tensor(f"{norm}.bias")]))
        return arrays

    def fused(*names: str, norm: str | None = None) -> Layer:
        """Concatenate projections of the same input into one layer. Whisper's key projections have no bias."""
        biases = [np.zeros(shape.width) if name.endswith("k_proj") else read_tensor(f"{name}.bias") for name in names]
        return layer(np.concat([read_tensor(f"{name}.weight") for name in names]), np.concat(biases), norm)

    def convolution(name: str) -> np.ndarray:
        """A convolution's kernel as a matrix that multiplies three concatenated frames."""
        return read_tensor(f"encoder.{name}.weight").mT.reshape(shape.width, -1)

    layers: dict[str, Layer] = {}
    for side, count in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        for i in range(count):
            source, block = f"{side}.layers.{i}.", f"{side}.{i}."  # prefixes in the checkpoint and in `layers`
            qkv = [f"{source}self_attn.{x}_proj" for x in "qkv"]
            layers[block + "qkv"] = fused(*qkv, norm=source + "self_attn_layer_norm")
            layers[block + "out"] = fused(source + "self_attn.out_proj")
            layers[block + "up"] = fused(source + "fc1", norm=source + "final_layer_norm")
            layers[block + "down"] = fused(source + "fc2")
            if side == "decoder":
                layers[block + "query"] = fused(source + "encoder_attn.q_proj", norm=source + "encoder_attn_layer_norm")
                cross_kv = [f"{source}encoder_attn.{x}_proj" for x in "kv"]
                layers[block + "audio"] = fused(*cross_kv, norm="encoder.layer_norm")
                layers[block + "mix"] = fused(source + "encoder_attn.out_proj")

    embeddings = read_tensor("decoder.embed_tokens.weight")
    output = checkpoint.read("proj_out.weight")
    vocabulary_padding = (0, -len(embeddings) % 64), (0, 0)  # the int8 kernels compute up to 64 outputs at a time
    if output is None or np.array_equal(output, embeddings):  # tied weights, as in all of OpenAI's models
        output = embeddings
    else:
        layers["tokens"] = {"weight": backend.prepare(np.pad(embeddings, vocabulary_padding))}
    output = np.pad(output, vocabulary_padding)
    layers["logits"] = layer(output, np.zeros(len(output)), "decoder.layer_norm")
    layers["mel"] = {"weight": as_floats(convolution("conv1")), "bias": as_floats(read_tensor("encoder.conv1.bias"))}
    layers["stride"] = layer(convolution("conv2"), read_tensor("encoder.conv2.bias"))
    layers["positions"] = {
        side: as_floats(read_tensor(f"{side}.embed_positions.weight")) for side in ("encoder", "decoder")
    }
    return layers


def _arrays_checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    total = 0
    for name, array in arrays.items():
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return np.array([total], np.uint32)


def _save_layers(layers: dict[str, Layer], path: Path) -> None:
    """Write the layers as one record of a .npy file, with a field for each array and a last one for their checksum."""
    arrays = {f"{name}/{part}": array for name, layer in layers.items() for part, array in layer.items()}
    arrays[_CHECKSUM_FIELD] = _arrays_checksum(arrays)
    fields = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    with replacing(path, durable=True) as file:
        np.lib.format.write_array_header_2_0(file, {"descr": fields, "fortran_order": False, "shape": (1,)})
        file.writelines(np.ascontiguousarray(array).data for array in arrays.values())


def _map_layers(path: Path) -> dict[str, Layer]:
    """Memory-map the layers that `_save_layers` wrote, and verify their checksum."""
    record = np.asarray(np.load(path, mmap_mode="c", max_header_size=1 << 20))
    arrays = {field: record[field][0] for field in record.dtype.names or ()}
    if not np.array_equal(arrays.pop(_CHECKSUM_FIELD, ()), _arrays_checksum(arrays)):
        raise ValueError("the prepared weights are damaged")
    layers: dict[str, Layer] = {}
    for field, array in arrays.items():
        name, part = field.split("/")
        layers.setdefault(name, {})[part] = array
    return layers


def _cached_layers(checkpoint: Checkpoint, backend: Backend) -> dict[str, Layer]:
    """Memory-map the quantized layers from the user's cache, quantizing and saving them first if they aren't there.

    If the cache can't be written, the layers are kept in memory.
    """
    key = hashlib.sha256(f"{_LAYOUT_VERSION} {checkpoint.fingerprint}".encode()).hexdigest()[:24]
    path = user_cache_path("lecsum") / f"int8-{key}.npy"
    with suppress(Exception):  # a damaged header raises many kinds of error
        return _map_layers(path)
    layers = _convert_layers(checkpoint, backend)
    with suppress(OSError, ValueError):
        _save_layers(layers, path)
        return _map_layers(path)
    return layers


def load_weights(checkpoint: Checkpoint, backend: Backend) -> Weights:
    """Convert a checkpoint for a backend. Quantized weights are cached on disk."""
    load = _cached_layers if backend.quantized and checkpoint.fingerprint else _convert_layers
    return Weights(checkpoint.shape, load(checkpoint, backend), backend)
