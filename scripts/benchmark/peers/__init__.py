"""The programs that lecsum is compared with. Each module here is a script that imports nothing of lecsum.

They run in an environment of their own, whose Python is given as `--peer-python`:

    uv venv PEERS && uv pip install --python PEERS --group peers
"""

from pathlib import Path


def peer_command(python: str, script: str, *arguments: object) -> list[str]:
    """The command that runs one of these scripts. -I keeps PYTHONPATH and this folder off its import path."""
    return [python, "-I", str(Path(__file__).with_name(f"{script}.py")), *map(str, arguments)]
