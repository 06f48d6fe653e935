"""The benchmarks' command line. Only the chosen one is imported, so `process` weighs nothing beside its command."""

import argparse
from importlib import import_module
from pathlib import Path

parser = argparse.ArgumentParser("python -m scripts.benchmark", description="Time lecsum.")
kinds = parser.add_subparsers(dest="kind", required=True)

process = kinds.add_parser("process", help="any command's wall time and peak memory")
process.add_argument("command", nargs=argparse.REMAINDER)

commands = kinds.add_parser("commands", help="every command and API call, on a folder of captions")
commands.add_argument("folder", type=Path)

stages = kinds.add_parser("stages", help="each stage apart, on a folder of recordings or captions")
stages.add_argument("folder", type=Path)
stages.add_argument("--model", default="small")
stages.add_argument("--device")

engine = kinds.add_parser("engine", help="the engine on random weights, which needs no download")
engine.add_argument("--model", default="large-v3-turbo", choices=["tiny", "small", "large-v3-turbo"])
engine.add_argument("--windows", type=int, default=64)
engine.add_argument("--tokens", type=int, default=100)
engine.add_argument("--device")

options = vars(parser.parse_args())
import_module(f"scripts.benchmark.{options.pop('kind')}").run(**options)
