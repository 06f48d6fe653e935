"""A checkpoint's tensors, fused and converted for one device and precision."""

import hashlib
import math
import os
from contextlib import suppress
from dataclasses import dataclass

import torch
from platformdirs import user_cache_path
from torch import Tensor
from torch.nn.functional import pad

from asr.transcript import UsageError
from asr.whisper.checkpoint import Checkpoint, Shape
from asr.whisper.ops import FloatOps, Layer, Ops

_INT8_LAYOUT = 1  # raise it when prepared weights change form


@dataclass(frozen=True)
class Weights:
    shape: Shape
    layers: dict[str, Layer]
    ops: type[Ops]
    device: torch.device
    dtype: torch.dtype
    merges_frames: bool = False


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(str(name))
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"--device {name}: torch finds no such GPU; use --device cpu")
    return device


def choose_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "float16"
    from asr.whisper.int8.tile import best_isa

    return "int8" if best_isa() else "float32"


def _convert(checkpoint: Checkpoint, ops: type[Ops], dtype: torch.dtype) -> dict[str, Layer]:
    shape = checkpoint.shape

    def need(name: str) -> Tensor:
        if (tensor := checkpoint.read(name)) is None:
            raise KeyError(f"it lacks the tensor {name}")
        return tensor

    def layer(weight: Tensor, bias: Tensor, norm: str | None = None) -> Layer:
        made = {"weight": ops.prepare(weight, dtype), "bias": bias.to(dtype)}
        return made | {"norm": torch.stack([need(f"{norm}.weight"), need(f"{norm}.bias")]).to(dtype)} if norm else made

    def fused(*names: str, norm: str | None = None) -> Layer:
        biases = [torch.zeros(shape.width) if name.endswith("k_proj") else need(f"{name}.bias") for name in names]
        return layer(torch.cat([need(f"{name}.weight") for name in names]), torch.cat(biases), norm)

    layers: dict[str, Layer] = {}
    for side, count in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        for i in range(count):
            at, to = f"{side}.layers.{i}.", f"{side}.{i}."
            layers[to + "qkv"] = fused(*(f"{at}self_attn.{x}_proj" for x in "qkv"), norm=at + "self_attn_layer_norm")
            layers[to + "out"] = fused(at + "self_attn.out_proj")
            layers[to + "up"], layers[to + "down"] = fused(at + "fc1", norm=at + "final_layer_norm"), fused(at + "fc2")
            if side == "decoder":
                layers[to + "query"] = fused(at + "encoder_attn.q_proj", norm=at + "encoder_attn_layer_norm")
                layers[to + "audio"] = fused(at + "encoder_attn.k_proj", at + "encoder_attn.v_proj")
                layers[to + "mix"] = fused(at + "encoder_attn.out_proj")

    tokens = need("decoder.embed_tokens.weight")
    output, spare = checkpoint.read("proj_out.weight"), math.ceil(len(tokens) / 64) * 64 - len(tokens)
    output = pad(tokens if output is None else output, (0, 0, 0, spare))
    layers["logits"] = layer(output, torch.zeros(len(output)), "decoder.layer_norm")
    layers["stride"] = layer(need("encoder.conv2.weight").mT.flatten(1), need("encoder.conv2.bias"))
    plain = {
        "conv": need("encoder.conv1.weight").mT.flatten(1),
        "conv_bias": need("encoder.conv1.bias"),
        "frames": need("encoder.embed_positions.weight"),
        "gain": need("encoder.layer_norm.weight"),
        "shift": need("encoder.layer_norm.bias"),
        "positions": need("decoder.embed_positions.weight"),
        "tokens": tokens,
    }
    return layers | {"plain": {name: tensor.to(dtype) for name, tensor in plain.items()}}


def _int8(checkpoint: Checkpoint, ops: type[Ops]) -> dict[str, Layer]:
    """Quantized once, then kept in the user's cache and memory-mapped. Without room there, it works from memory."""
    if checkpoint.fingerprint is None:
        return _convert(checkpoint, ops, torch.float32)
    key = hashlib.sha256(f"{_INT8_LAYOUT} {checkpoint.fingerprint}".encode()).hexdigest()[:24]
    path = user_cache_path("lecsum") / f"int8-{key}.pt"
    with suppress(OSError, RuntimeError):
        return torch.load(path, mmap=True, weights_only=True)
    layers, partial = _convert(checkpoint, ops, torch.float32), path.with_suffix(f".{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(layers, partial)
        partial.replace(path)
    except (OSError, RuntimeError):
        with suppress(OSError):
            partial.unlink()
        return layers
    return torch.load(path, mmap=True, weights_only=True)


def load_weights(checkpoint: Checkpoint, device: torch.device, precision: str | None = None) -> Weights:
    precision = precision or choose_precision(device)
    if precision == "int8":
        from asr.whisper.int8.ops import Int8Ops

        return Weights(checkpoint.shape, _int8(checkpoint, Int8Ops), Int8Ops, device, torch.float32, True)
    dtype = getattr(torch, precision)
    layers = _convert(checkpoint, FloatOps, dtype)
    layers = {name: {part: tensor.to(device) for part, tensor in layer.items()} for name, layer in layers.items()}
    return Weights(checkpoint.shape, layers, FloatOps, device, dtype)
