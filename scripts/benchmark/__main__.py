"""The benchmarks' command line. Only the chosen benchmark is imported, so it starts without the others' libraries."""

import argparse
from pathlib import Path
from pkgutil import resolve_name

parser = argparse.ArgumentParser("python -m scripts.benchmark", description="Measure lecsum.")
benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")


def add(name: str, function: str, about: str, *paths: str, peer: str = "") -> argparse.ArgumentParser:
    """Add a subcommand that calls `function` with its options. `paths` names its positional arguments."""
    benchmark = benchmarks.add_parser(name, help=about, description=about)
    benchmark.set_defaults(function=f"scripts.benchmark.{function}")
    for path in paths:
        benchmark.add_argument(path, type=Path)
    if peer:
        benchmark.add_argument("--peer-python", help=f"also run {peer}, with this Python: see the group `peers`")
    return benchmark


process = add("process", "process:run", "any command's wall time and peak memory")
process.add_argument("command", nargs=argparse.REMAINDER)

add("commands", "commands:run", "every command and API call, on a folder of captions", "folder")

stages = add("stages", "stages:run", "each stage apart, on a folder of recordings or captions", "folder")
stages.add_argument("--model", default="small")
stages.add_argument("--device")

engine = add("engine", "engine:run", "the engine on random weights, which needs no download", peer="transformers")
engine.add_argument("--model", default="large-v3-turbo", choices=["tiny", "small", "large-v3-turbo"])
engine.add_argument("--windows", type=int, default=64)
engine.add_argument("--tokens", type=int, default=100)
engine.add_argument("--device")

archives = add("archives", "archives:run", "long, many and interrupted recordings, made from a folder's", "folder")
archives.add_argument("--model", default="tiny")
archives.add_argument("--scale", type=float, default=1, help="multiplies every length and count")

add("pages", "pages:run", "loading and searching the pages of a folder of notes, in Chromium", "notes")

lexrank = add("lexrank", "lexrank:run", "summarizing a folder of English JSON transcripts", "folder", peer="sumy")
lexrank.add_argument("--timeout", type=float, default=200, help="seconds after which sumy is stopped")

about = "time, memory and errors on recordings with NAME.txt, and word times where there is a NAME.words.json"
recognition = add("recognition", "accuracy.recognition:run", about, "folder", peer="faster-whisper")
recognition.add_argument("--model", default="small")
recognition.add_argument("--unmerged", action="store_true", help="also run lecsum without merging frames")

add("pitch", "accuracy.pitch:run", "gross pitch error on NAME.flac, against a laryngograph's NAME.f0ref", "folder")

about = "key terms of a labelled set NAME.jsonl.gz, or of a course folder NAME with NAME.terms.txt beside it"
add("terms", "accuracy.terms:run", about, "source", peer="YAKE, or for Chinese jieba's TF-IDF")

add("search", "accuracy.search:run", "the model-labelled questions, on the folder of labelled sets", "folder")

about = "simulated errors beside real ones, on English recordings with NAME.txt"
add("simulator", "accuracy.simulator:run", about, "folder").add_argument("--model", default="tiny")

add("unpack", "inputs:unpack", "write a labelled set NAME.jsonl.gz as a folder of JSON transcripts", "source", "out")

captions = add("captions", "inputs:cut_captions", "cut a folder's SRT files to a chosen length", "folder", "out")
captions.add_argument("--minutes", type=float, default=60, help="of each file")
captions.add_argument("--files", type=int, default=1)

options = vars(parser.parse_args())
resolve_name(options.pop("function"))(**options)
