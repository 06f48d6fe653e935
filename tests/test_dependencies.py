import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from support import ROOT


def normalized(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_everything_that_is_imported_is_declared_with_an_upper_bound():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project, ours = settings["project"], settings["tool"]["importlinter"]["root_packages"]
    extras = project["optional-dependencies"]
    declared = {
        normalized(line)
        for line in project["dependencies"] + extras["speakers"] + extras["ray"]
        if re.search("<|==", line)
    }
    imported = set()
    for path in (path for package in ours for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            imported |= {name.split(".")[0] for name in ([node.module] if isinstance(node, ast.ImportFrom) else names)}
    providers = packages_distributions()
    foreign = imported - set(ours) - sys.stdlib_module_names
    assert {"llvmlite", "av"} <= foreign
    assert [name for name in foreign if not declared & set(map(normalized, providers.get(name, [name])))] == []
