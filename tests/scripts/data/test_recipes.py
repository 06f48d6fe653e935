"""The recipes on tiny made-up corpora. These show what a recipe does with a layout, not that the layout is real."""

import json
from itertools import pairwise

import pytest

from scripts.data.__main__ import RECIPES, main
from scripts.data.labelled import read_set


@pytest.fixture
def corpora(tmp_path):
    return tmp_path / "corpora"


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())


def built(corpora, name):
    assert main([str(corpora), str(corpora.parent / "out"), name]) == 0
    return read_set(corpora.parent / "out", name)


def texts(document):
    return [sentence["text"] for sentence in document["sentences"]]


def nxt(*elements):
    return f'<nite:root xmlns:nite="http://nite.sourceforge.net/">{"".join(elements)}</nite:root>'


def words(prefix, text, start):
    """One word a second."""
    return "".join(
        f'<w nite:id="{prefix}{i}" starttime="{start + i}" endtime="{start + i + 1}">{word}</w>'
        for i, word in enumerate(text.split())
    )


def linking(tag, attributes, *ids):
    return f'<{tag} {attributes}><nite:child href="layer.xml#{"..".join(f"id({i})" for i in ids)}"/></{tag}>'


def qmsum(turns, *spans):
    return {
        "meeting_transcripts": [{"speaker": "Someone", "content": turn} for turn in turns],
        "topic_list": [{"topic": "A topic", "relevant_text_span": [list(map(str, span))]} for span in spans],
    }


ABSTRACT = nxt(
    "<abstract><sentence>They met.</sentence><sentence> They chose\n yellow.</sentence></abstract>",
    "<decisions><sentence>Yellow.</sentence></decisions>",
)
AMI_FILES = {
    "ami/words/ES2002a.A.words.xml": nxt(
        words("a", "Hello all .", 0), '<vocalsound nite:id="laugh" starttime="4" endtime="5"/>', words("c", "Yellow", 9)
    ),
    "ami/words/ES2002a.B.words.xml": nxt(words("b", "Which colour ?", 5)),
    "ami/dialogueActs/ES2002a.A.dialog-act.xml": nxt(
        linking("dact", 'nite:id="A1"', "a0", "a2"),
        linking("dact", 'nite:id="A2"', "laugh"),
        linking("dact", 'nite:id="A3"', "c0"),
    ),
    "ami/dialogueActs/ES2002a.B.dialog-act.xml": nxt(linking("dact", 'nite:id="B1"', "b0", "b2")),
    "ami/extractive/ES2002a.extsumm.xml": nxt(linking("extsumm", "", "A1", "A3")),
    "ami/abstractive/ES2002a.abssumm.xml": ABSTRACT,
    "QMSum/data/Product/all/ES2002a.json": qmsum(
        ["Hello all .", "{vocalsound}", "{gap} Which colour ?", "Yellow"], (0, 1), (2, 3)
    ),
    "QMSum/data/Product/all/ES2004a.json": "a test meeting, which is not read",
}


def test_ami_has_the_spoken_acts_in_time_order_with_their_labels(corpora):
    put(corpora, AMI_FILES)
    assert built(corpora, "ami") == [
        {
            "id": "ES2002a",
            "lang": "en",
            "sentences": [
                {"text": "Hello all .", "start": 0, "end": 3, "speaker": "A"},
                {"text": "Which colour ?", "start": 5, "end": 8, "speaker": "B"},
                {"text": "Yellow", "start": 9, "end": 10, "speaker": "A"},
            ],
            "extractive": [[0, 2]],
            "abstractive": ["They met. They chose yellow."],
            "boundaries": [1],
        }
    ]


def test_ami_asr_keeps_the_acts_and_labels_and_takes_each_speakers_recognized_words(corpora):
    recognized = nxt(words("x", "hollow wall", 0.2), words("y", "noise", 6), words("z", "mellow", 8.8))
    put(corpora, AMI_FILES | {"ami-auto/ASR/ASR_AS_CTM_v1.0_feb07/ES2002a.A.words.xml": recognized})
    [meeting] = built(corpora, "ami-asr")
    assert texts(meeting) == ["hollow wall", "", "mellow"]
    assert (meeting["extractive"], meeting["boundaries"]) == ([[0, 2]], [1])


def test_icsi_takes_an_acts_own_times_where_its_words_have_none(corpora):
    summaries = "ICSIplus/Contributions/Summarization"
    files = {
        "ICSIplus/Words/Bmr003.C.words.xml": nxt(words("w", "So", 1), '<w nite:id="x" starttime="">digits</w>'),
        "ICSIplus/DialogueActs/Bmr003.C.dialogue-acts.xml": nxt(
            linking("dialogueact", 'nite:id="C1"', "w0"),
            linking("dialogueact", 'nite:id="C2" starttime="3.5" endtime="4"', "x"),
        ),
        f"{summaries}/extractive/Bmr003.extsumm.xml": nxt(linking("extsumm", "", "C2")),
        f"{summaries}/abstractive/Bmr003.abssumm.xml": ABSTRACT,
        "QMSum/data/Academic/all/Bmr003.json": qmsum(["So digits"], (0, 0)),
    }
    put(corpora, files)
    [meeting] = built(corpora, "icsi")
    assert meeting["sentences"][1] == {"text": "digits", "start": 3.5, "end": 4, "speaker": "C"}
    assert (meeting["id"], meeting["extractive"], meeting["boundaries"]) == ("Bmr003", [[1]], [])


def test_vcsum(corpora):
    opening, point = ({"text": t, "speaker": 1, "highlighted": h} for t, h in [("开会。", False), ("要降价。", True)])
    put(corpora, {"vcsum/13.json": {"summary": "降价。", "topics": [[opening, opening], [point]]}})
    [meeting] = built(corpora, "vcsum")
    assert meeting["sentences"][2] == {"text": "要降价。", "speaker": "1"}
    assert (meeting["id"], meeting["abstractive"]) == ("vcsum-13", ["降价。"])
    assert (meeting["extractive"], meeting["boundaries"]) == ([[2]], [2])


def vtssum_lecture(*clips):
    return {
        "title": "Graphs",
        "summarization": {
            f"clip_{i}": {
                "is_summarization_sample": any(labels),
                "summarization_data": [{"sent": f"Clip {i}.", "label": label} for label in labels],
            }
            for i, labels in enumerate(clips)
        },
    }


def test_vtssum_samples_labelled_lectures_and_prefers_those_with_key_terms(corpora, monkeypatch):
    monkeypatch.setattr("scripts.data.vtssum.VTSSUM_SAMPLE_LECTURES", 2)
    lecture = vtssum_lecture([0], [], [0, 1], [0])
    put(corpora, {f"VT-SSum/{name}.json": lecture for name in ("test/2b", "dev/2c", "train/grj5paxx")})
    put(corpora, {"VT-SSum/test/2a.json": vtssum_lecture([0, 0])})
    first, second = built(corpora, "vtssum")
    assert (first["id"], second["id"]) == ("2b", "grj5paxx")
    assert texts(first) == ["Clip 0.", "Clip 2.", "Clip 2.", "Clip 3."]
    assert (first["extractive"], first["labelled_spans"], first["boundaries"]) == ([[2]], [[1, 3]], [1, 3])


def test_inspec_unwraps_lines_and_samples_in_the_order_of_names(corpora, monkeypatch):
    monkeypatch.setattr("scripts.data.keyterms.SAMPLE_ABSTRACTS", 2)
    for name in ("Training/11", "Training/100", "Test/2"):
        abstract = "Fast hash\r\n\ttables\r\nKeys collide, e.g. often. We\r\n\tchain them\r\n"
        put(corpora / "Hulth2003", {f"{name}.abstr": abstract, f"{name}.uncontr": "hash\r\n\ttables; chaining\r\n"})
    first, second = built(corpora, "inspec")
    assert (first["id"], second["id"], first["title"]) == ("inspec-100", "inspec-11", "Fast hash tables")
    assert texts(first) == ["Keys collide, e.g. often.", "We chain them"]
    assert first["keyterms"] == ["hash tables", "chaining"]


def test_csl_finds_a_title_by_its_abstract(corpora):
    abstract = "误差为0.5.结果很好。结论成立."
    titles = f"to title\t别的摘要\t别的题目\nto title\t{abstract}\t误差分析\n"
    put(corpora / "CSL/benchmark", {"kg/dev.tsv": f"to keywords\t{abstract}\t误差_结论\n", "ts/dev.tsv": titles})
    [paper] = built(corpora, "csl")
    assert (paper["id"], paper["title"], paper["keyterms"]) == ("csl-dev-0", "误差分析", ["误差", "结论"])
    assert texts(paper) == ["误差为0.5.", "结果很好。", "结论成立."]


def test_iir_keeps_the_concepts_of_the_majority(corpora):
    votes = {"iir_1.a.terms": "index\nterm\nterm\n", "iir_1.b.terms": "index\nquery\n", "iir_1.c.terms": "query\n"}
    put(corpora / "iir", {"iir_1.txt": "Search\nAn index helps.\nSo does a query.\n"} | votes)
    [section] = built(corpora, "iir-concepts")
    assert (section["id"], section["title"], section["keyterms"]) == ("iir_1", "Search", ["index", "query"])
    assert texts(section) == ["An index helps.", "So does a query."]


def story(story_id, compression, original="R &amp; D grew fast ."):
    pair = f'<original id="0">{original}</original>\n<compressed id="0">{compression}</compressed>'
    return f'<text id="{story_id}">\n{pair}\n</text>\n'


@pytest.mark.parametrize("name", ["clarke-broadcast", "clarke-written"])
def test_clarke_gathers_the_annotators_of_every_second_story(corpora, name):
    for annotator, compression in [("annotator1", "R & D grew ."), ("annotator2", "grew fast .")]:
        put(corpora / name, {annotator: "".join(story(i, compression) for i in ("A.3", "A.11", "A.2"))})
    put(corpora / name, {"README": "About the corpus."})
    first, second = built(corpora, name)
    assert (first["id"], second["id"]) == ("A_11", "A_3")
    assert first["sentences"] == [{"text": "R & D grew fast .", "compressions": ["R & D grew .", "grew fast ."]}]


def put_captions(folder, line):
    for lecture in range(5):
        cues = (
            f"{i + 1}\n00:{i // 60:02}:{i % 60:02},000 --> 00:{i // 60:02}:{i % 60:02},900\n{line.format(lecture, i)}\n"
            for i in range(300)
        )
        put(folder, {f"{lecture}.srt": "\n".join(cues)})


def test_spliced_documents_join_runs_of_different_lectures(corpora):
    put_captions(corpora / "sicp", "Lecture {} line {} says" + " more" * 15 + ".")
    documents = built(corpora, "spliced-sicp")
    assert [document["id"] for document in documents] == [f"sicp-{i}" for i in range(12)]
    for document in documents:
        lectures, lines = zip(*((text.split()[1], int(text.split()[3])) for text in texts(document)))
        edges = [0, *document["boundaries"], len(lines)]
        assert 3 <= len(set(lectures)) == len(edges) - 1 <= 5
        for start, end in pairwise(edges):
            assert len(set(lectures[start:end])) == 1 and 700 <= 20 * (end - start) <= 1600
            assert lines[start] >= 15 and lines[start:end] == tuple(range(lines[start], lines[start] + end - start))


def test_mandarin_captions_are_joined_in_threes_and_a_rebuild_gives_the_same_bytes(corpora, tmp_path):
    put_captions(corpora / "ntu-ml", "第{}講第{}句")
    document = built(corpora, "spliced-ntu-ml")[0]
    assert (document["id"], texts(document)[0]) == ("ntu-ml-0", "第0講第54句，第0講第55句，第0講第56句。")
    main([str(corpora), str(tmp_path / "again"), "spliced-ntu-ml"])
    first, second = ((tmp_path / out / "spliced-ntu-ml.jsonl.gz").read_bytes() for out in ("out", "again"))
    assert first == second and first[3:8] == bytes(5)  # the header's flags and time


@pytest.mark.parametrize(
    ("name", "path", "content", "message"),
    [
        ("ami", "ami/words/ES2002a.B.words.xml", "<w>", "unexpected content: no element found"),
        ("ami", "ami/extractive/ES2002a.extsumm.xml", nxt(linking("extsumm", "", "Z9")), "'Z9' is missing"),
        ("ami", "ami/abstractive/ES2002a.abssumm.xml", nxt(), "no <abstract>"),
        ("ami", "QMSum/data/Product/all/ES2002a.json", qmsum(["Some other talk"]), "doesn't match"),
        ("vcsum", "vcsum/1.json", [], "unexpected content"),
        ("vtssum", "VT-SSum/dev/a.json", {"title": "Graphs"}, "'summarization' is missing"),
        ("inspec", "Hulth2003/Test/2.abstr", "Only a title", "no text after the title"),
        ("csl", "CSL/benchmark/kg/dev.tsv", "a,b,c", "line 1 isn't"),
        ("clarke-written", "clarke-written/a", story("A", "x") + story("A", "x", "Other ."), "other sentences"),
        ("clarke-written", "clarke-written/a", '<text id="A"><original>x</original></text>', "needs a <compressed>"),
    ],
)
def test_an_unexpected_file_is_named_and_nothing_is_written(corpora, tmp_path, capsys, name, path, content, message):
    put(corpora, AMI_FILES | {path: content})
    assert main([str(corpora), str(tmp_path / "out"), name]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"{name}: {corpora / path}: ") and message in line
    assert not (tmp_path / "out").exists()


def test_each_missing_corpus_is_reported_and_the_others_are_built(corpora, tmp_path, capsys):
    put(corpora, AMI_FILES)
    assert main([str(corpora), str(tmp_path / "out")]) == 1
    errors = capsys.readouterr().err.splitlines()
    assert [line.split(f": {corpora}/")[0] for line in errors] == list(RECIPES)[1:]
    assert f"inspec: {corpora}/Hulth2003/*/*.abstr: no such file" in errors
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["ami.jsonl.gz"]


def test_an_unknown_set_is_refused(corpora, capsys):
    with pytest.raises(SystemExit):
        main([str(corpora), "out", "amy"])
    assert "no set is called amy" in capsys.readouterr().err
