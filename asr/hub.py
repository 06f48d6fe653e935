"""Files of pretrained models in Hugging Face's cache."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def cached_files(repository: str, names: Sequence[str], say: Callable[[str], None]) -> dict[str, Path]:
    """The paths of a repository's files, by name. The hub is contacted only if one isn't cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(repository, name) for name in names]
    if not all(isinstance(path, str) for path in paths):
        say(f"Downloading {repository}, once")
        paths = [hf_hub_download(repository, name) for name in names]
    return {name: Path(str(path)) for name, path in zip(names, paths)}


def damaged_download(files: Iterable[Path]) -> Path | None:
    """The cache's folder for a model if one of these files of it is damaged. Files outside the cache aren't checked.

    The cache links each large file to a blob that is named by its SHA-256, so the name is the expected checksum.
    """
    for blob in (file.resolve() for file in files):
        if blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name):
            with blob.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != blob.name:
                    return blob.parents[1]
    return None
