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


def _folder() -> Path:
    package = find_spec("whisper")
    assert package and package.origin
    return Path(package.origin).parent


@cache
def _tokenizers() -> ModuleType:
    spec = spec_from_file_location(f"{__name__}.tokenizer", _folder() / "tokenizer.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def tokenizer_for(shape: ModelDimensions) -> Tokenizer:
    return _tokenizers().get_tokenizer(shape.languages > 0, num_languages=shape.languages or 99)


def languages_of(shape: ModelDimensions) -> list[str]:
    """The codes of the languages that a model knows, in the order of their tokens."""
    return list(_tokenizers().LANGUAGES)[: shape.languages or 1]


def own_language(shape: ModelDimensions) -> str | None:
    """The code of the one language that a fine-tune was made for."""
    if isinstance(shape.language, int):
        return languages_of(shape)[shape.language]
    return _tokenizers().TO_LANGUAGE_CODE.get(shape.language, shape.language)


@cache
def mel_filters(mels: int) -> np.ndarray:
    """[mels, frequencies]."""
    with np.load(_folder() / "assets" / "mel_filters.npz") as filters:
        return filters[f"mel_{mels}"]
