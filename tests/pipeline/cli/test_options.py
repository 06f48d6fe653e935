import pickle

import pytest
from support import SCRIPTS, lecsum

import pipeline
from pipeline import Recognition, UsageError


@pytest.mark.parametrize(
    ("flags", "options", "in_python", "on_the_command_line"),
    [
        (["--ratio", "2"], lambda: {"ratio": 2.0}, "ratio 2.0: give", "--ratio 2.0: give"),
        (["--format", "doc"], lambda: {"formats": ["doc"]}, "formats doc: choose", "--format doc: choose"),
        (
            ["--min-speakers", "2"],
            lambda: {"recognition": Recognition(min_speakers=2)},
            "min_speakers and max_speakers go with speakers",
            "--min-speakers and --max-speakers go with --speakers",
        ),
        (["--method", "ratio"], lambda: {"method": "ratio"}, "method ratio: choose", "--method ratio: choose"),
    ],
)
def test_each_interface_spells_an_option_its_own_way(tmp_path, flags, options, in_python, on_the_command_line):
    with pytest.raises(UsageError) as raised:
        pipeline.summarize(SCRIPTS[0], tmp_path, **options())
    assert str(raised.value).startswith(in_python)
    assert lecsum("summarize", SCRIPTS[0], "--out", tmp_path, *flags).stderr.startswith(
        f"lecsum: {on_the_command_line}"
    )
    from_a_worker = pickle.loads(pickle.dumps(raised.value))
    assert from_a_worker.message(str.upper) == raised.value.message(str.upper) != str(raised.value)
