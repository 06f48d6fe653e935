"""Rules about the source that import-linter can't state."""

import ast
import re
from collections import Counter, defaultdict

from support import ROOT

SOURCE = {
    path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
    for package in ("asr", "prosody", "summarize", "pipeline")
    for path in (ROOT / package).rglob("*.py")
}


def strings(tree):
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def test_no_folder_has_more_than_a_dozen_modules():
    sizes = Counter(path.parent for path in SOURCE if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > 12} == {}


def test_a_class_or_constant_is_defined_once():
    files = defaultdict(list)
    for path, tree in SOURCE.items():
        for node in tree.body:
            targets = [name for target in getattr(node, "targets", ()) for name in ast.walk(target)]
            names = [node.name] if isinstance(node, ast.ClassDef) else [getattr(name, "id", "") for name in targets]
            for name in (name.lstrip("_") for name in names):
                if name[:1].isupper() and name != "T":
                    files[name].append(path)
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}


def test_chinese_words_are_only_in_the_modules_for_chinese():
    holders = [path for path, tree in SOURCE.items() if re.search("[\u4e00-\u9ffe]", "".join(strings(tree)))]
    assert [path.name for path in holders] == ["chinese.py", "chinese.py"]


def test_no_error_below_the_command_line_names_a_flag():
    errors = [
        (path, text)
        for path, tree in SOURCE.items()
        for node in ast.walk(tree)
        if "cli" not in path.parts and isinstance(node, ast.Raise)
        for text in strings(node)
    ]
    assert len(errors) > 50
    assert [error for error in errors if re.search(r"--[a-z]", error[1])] == []
