"""Starting one of our modules as a child process."""

import os
import sys
from pathlib import Path

_ONE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and the environment that run a module on one thread, with this process's import path."""
    paths = os.pathsep.join([str(Path(sys.modules["asr"].__path__[0]).parent), *filter(None, sys.path)])
    return [sys.executable, "-P", "-m", module], os.environ | _ONE_THREAD_ENVIRONMENT | {"PYTHONPATH": paths}
