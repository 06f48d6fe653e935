"""Build the labelled sets that scripts.fit reads, from corpora on disk. docs/data.md lists the files for each."""

import argparse
import gzip
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from asr.errors import InputError, cause
from asr.files import replacing
from asr.transcript import Json
from scripts.data import clarke, keyterms, meetings, spliced, vcsum, vtssum

RECIPES: dict[str, Callable[[Path], Iterable[Json]]] = {
    "ami": partial(meetings.prepare_meetings, corpus=meetings.AMI),
    "ami-asr": meetings.prepare_ami_asr,
    "icsi": partial(meetings.prepare_meetings, corpus=meetings.ICSI),
    "vcsum": vcsum.prepare_vcsum,
    "vtssum": vtssum.prepare_vtssum,
    "inspec": keyterms.prepare_inspec,
    "csl": keyterms.prepare_csl,
    "iir-concepts": keyterms.prepare_iir,
    "clarke-broadcast": partial(clarke.prepare_clarke, folder="clarke-broadcast"),
    "clarke-written": partial(clarke.prepare_clarke, folder="clarke-written"),
    "spliced-sicp": partial(spliced.prepare_spliced, course=spliced.SICP),
    "spliced-ntu-ml": partial(spliced.prepare_spliced, course=spliced.NTU_ML),
    "ntu-ml": partial(spliced.prepare_cues, course=spliced.NTU_ML),
}


def write_set(path: Path, documents: Sequence[Json]) -> None:
    """Write one document a line. The gzip header holds no name or time, so equal sets give equal bytes."""
    with replacing(path) as file, gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as compressed:
        compressed.writelines(json.dumps(document, ensure_ascii=False).encode() + b"\n" for document in documents)


def main(argv: Sequence[str] | None = None) -> int:
    """Build each set that can be built, and return 1 if any couldn't."""
    parser = argparse.ArgumentParser(prog="python -m scripts.data", description=__doc__)
    parser.add_argument("corpora", type=Path, metavar="CORPORA", help="the folder of unpacked corpora")
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder for the NAME.jsonl.gz files")
    parser.add_argument("names", nargs="*", default=[], metavar="NAME", help=f"default: all of {', '.join(RECIPES)}")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.names if name not in RECIPES]:
        parser.error(f"no set is called {unknown[0]}; choose from {', '.join(RECIPES)}")
    status = 0
    for name in args.names or RECIPES:
        path = args.out / f"{name}.jsonl.gz"
        try:
            documents = list(RECIPES[name](args.corpora))
            if not documents:
                raise InputError(f"the files in {args.corpora} hold no document of this set")
            write_set(path, documents)
        except (InputError, OSError) as error:
            reason = error if isinstance(error, InputError) else f"{path}: {cause(error)}"
            print(f"{name}: {reason}", file=sys.stderr)
            status = 1
        else:
            print(f"{name}: {len(documents)} documents, {sum(len(d['sentences']) for d in documents)} sentences")
    return status


if __name__ == "__main__":
    sys.exit(main())
