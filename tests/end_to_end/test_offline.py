"""With the models cached, nothing reaches for the network. Each command runs, traced, where there is none."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants
from support import LECSUM, SCRIPTS, speech, write_media

from asr.offline import TELEMETRY_SWITCHES

# Only loopback exists in the namespace. A name's look-up shows as a connection to a resolver, or to the name cache.
ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TRACED = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-e", "signal=none"]


@pytest.fixture
def offline(tmp_path, example_notes):
    """Runs a command with an empty home folder and no telemetry switches. Gives the addresses that it tried."""
    if (
        not all(map(shutil.which, ("unshare", "strace", "ip")))
        or subprocess.run([*ISOLATED, *TRACED, "true"]).returncode
    ):
        pytest.skip("this needs strace, ip and a network namespace")
    (home := tmp_path / "home").mkdir()
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in TELEMETRY_SWITCHES and name != "CI" and not name.startswith("XDG_")
    }
    environment |= {"HOME": str(home), "HF_HUB_CACHE": constants.HF_HUB_CACHE}

    def offline(*command, **more):
        trace = tmp_path / "trace"
        done = subprocess.run(
            [*ISOLATED, *TRACED, "-o", trace, *command],
            env=environment | more,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        tried = set(re.findall(r'sin6?_port=htons\((\d+)\)[^}]*?"([^"]+)"', trace.read_text()))
        return {(address, int(port)) for port, address in tried}

    return offline


def test_the_trace_shows_a_connection(offline):
    assert offline(sys.executable, "-c", "import socket; socket.socket().connect_ex(('127.0.0.1', 53))") == {
        ("127.0.0.1", 53)
    }


def test_no_command_opens_a_connection_looks_up_a_name_or_leaves_an_identifier(offline, tmp_path):
    write_media(tmp_path / "in" / "a.wav", speech())
    shutil.copy(SCRIPTS[0], tmp_path / "in" / "a.txt")
    (tmp_path / "terms.txt").write_text("key\nbuckets\ntable\nhash function")
    for command in (
        "summarize in --out notes --model tiny --reel --compress 0.8",
        "transcribe in --out notes --model tiny --redo",
        "search notes table",
        "evaluate notes in",
        "train in/a.txt --terms terms.txt --out ranker.npz",
        "study in --out study --model tiny --telephone --method lead",
    ):
        assert offline(*LECSUM, *command.split()) == set(), command
    left = {path.relative_to(tmp_path / "home").parts[:2] for path in (tmp_path / "home").rglob("*") if path.is_file()}
    assert left <= {(".cache", "lecsum"), (".cache", "matplotlib")}


def test_a_cached_speaker_model_is_loaded_without_the_hub(offline, tmp_path, speaker_model):
    hub, revision = tmp_path / "hub", "0" * 40
    shutil.copytree(speaker_model, hub / "models--someone--speakers" / "snapshots" / revision)
    (hub / "models--someone--speakers" / "refs").mkdir()
    (hub / "models--someone--speakers" / "refs" / "main").write_text(revision)
    write_media(tmp_path / "a.wav", speech(0, 9))
    (tmp_path / "a.txt").write_text("Good morning.")
    command = "transcribe a.wav a.txt --out notes --captions --speakers --speaker-model someone/speakers"
    assert offline(*LECSUM, *command.split(), HF_HUB_CACHE=str(hub), PYTHONPATH=os.pathsep.join(sys.path)) == set()


def test_a_local_cluster_stays_on_loopback(offline, tmp_path):
    write_media(tmp_path / "a.wav", speech(0, 9))
    tried = offline(*LECSUM, *"transcribe a.wav --out notes --model tiny --ray local".split())
    assert tried
    assert {
        (address, port)
        for address, port in tried
        if port == 53 or address.removeprefix("::ffff:") not in ("127.0.0.1", "::1")
    } == set()
