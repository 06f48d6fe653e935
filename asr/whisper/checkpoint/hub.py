"""Finding a model's files: in a folder, in Hugging Face's cache, or on the hub."""

import fnmatch
from collections.abc import Callable
from pathlib import Path

from asr.errors import bad_option, cause
from asr.hub import damaged_download

MODEL_SIZES = "tiny tiny.en base base.en small small.en medium medium.en large large-v2 large-v3 large-v3-turbo".split()
MODEL_ALIASES = {"turbo": "large-v3-turbo", "large": "large-v3"}
_HUB_NAMES = {size: size for size in MODEL_SIZES} | MODEL_ALIASES | {"large-v1": "large"}
_WEIGHT_PATTERNS = ("model.safetensors", "model-*-of-*.safetensors", "pytorch_model.bin", "pytorch_model-*-of-*.bin")


def weight_files(folder: Path) -> list[Path]:
    """The folder's weight files in the first format that it has: one file, several shards, or none."""
    return next((files for pattern in _WEIGHT_PATTERNS if (files := sorted(folder.glob(pattern)))), [])


def _is_complete(folder: Path) -> bool:
    """Whether the folder has a config and all of its weight files. A shard's name ends in the number of shards."""
    files = weight_files(folder)
    expected_count = int(files[0].stem.rsplit("-", 1)[1]) if files and "-of-" in files[0].name else 1
    return (folder / "config.json").exists() and len(files) == expected_count


def _download(repository: str) -> Path:
    """Download a model into the cache, and return its folder.

    Files are fetched one by one in this thread, because `snapshot_download` starts threads that outlast Ctrl-C.
    """
    from huggingface_hub import hf_hub_download, list_repo_files

    file_names = list_repo_files(repository)
    weights = next(filter(None, (fnmatch.filter(file_names, pattern) for pattern in _WEIGHT_PATTERNS)), [])
    for name in (*fnmatch.filter(file_names, "generation_config.json"), *weights):
        hf_hub_download(repository, name)
    return Path(hf_hub_download(repository, "config.json")).parent


def model_folder(model: str, say: Callable[[str], None]) -> Path:
    """Resolve a folder, a model size or a hub name to a local folder. The hub is contacted only if it isn't cached."""
    if Path(model).expanduser().is_dir() and (model not in MODEL_SIZES or _is_complete(Path(model))):
        return Path(model).expanduser()
    from huggingface_hub import try_to_load_from_cache

    repository = f"openai/whisper-{_HUB_NAMES[model]}" if model in _HUB_NAMES else model
    if repository.count("/") != 1 or repository.startswith((".", "/", "~")):
        raise bad_option(
            "model", model, f"not a folder, a hub name such as owner/name, or one of {', '.join(MODEL_SIZES)}"
        )
    try:
        cached = try_to_load_from_cache(repository, "config.json")
        if isinstance(cached, str) and _is_complete(Path(cached).parent):
            return Path(cached).parent
        say(f"Downloading {repository}, once")
        return _download(repository)
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        raise bad_option("model", model, f"not cached, and it could not be downloaded: {cause(error)}") from None


def verify_download(model: str, files: list[Path]) -> None:
    """Raise `UsageError` if a downloaded file is damaged."""
    if folder := damaged_download(files):
        raise bad_option("model", model, f"its download is damaged; delete {folder} and run again")
