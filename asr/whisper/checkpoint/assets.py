"""openai-whisper's tokenizer and mel filters, read without importing its package, which would import torch."""

import sys
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from asr.whisper.checkpoint.dimensions import ModelDimensions

Tokenizer = Any  # whisper.tokenizer.Tokenizer


def _whisper_package_folder() -> Path:
    package = find_spec("whisper")
    assert package and package.origin
    return Path(package.origin).parent


@cache
def _tokenizer_module() -> ModuleType:
    """Load `whisper.tokenizer` by its path, which doesn't run the package's `__init__`."""
    spec = spec_from_file_location(f"{__name__}.tokenizer", _whisper_package_folder() / "tokenizer.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def tokenizer_for(shape: ModelDimensions) -> Tokenizer:
    return _tokenizer_module().get_tokenizer(shape.languages > 0, num_languages=shape.languages or 99)


def languages_of(shape: ModelDimensions) -> list[str]:
    """The codes of the languages that a model knows, in the order of their tokens."""
    return list(_tokenizer_module().LANGUAGES)[: shape.languages or 1]


def fine_tune_language(shape: ModelDimensions) -> str | None:
    """The code of the one language that a fine-tune was made for, or None for any other model."""
    if isinstance(shape.language, int):
        return languages_of(shape)[shape.language]
    return _tokenizer_module().TO_LANGUAGE_CODE.get(shape.language, shape.language)


@cache
def mel_filters(mels: int) -> np.ndarray:
    """The mel filter bank, [mels, frequency bins]."""
    with np.load(_whisper_package_folder() / "assets" / "mel_filters.npz") as filters:
        return filters[f"mel_{mels}"]
