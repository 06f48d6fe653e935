import pytest
from matplotlib.figure import Figure
from pptx import Presentation
from support import EXAMPLES, MANDARIN, SCRIPTS, result, srt

import pipeline
from pipeline.corpus import read_corpus
from pipeline.termlist import read_terms


@pytest.fixture(scope="module", params=[pipeline.summarize, pipeline.transcribe])
def notes(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("search")
    (root / "zh.srt").write_text(srt(MANDARIN.split()), encoding="utf-8")
    (root / "graphs.srt").write_text(
        srt(["We begin here.", "The shortest path is found by Dikstra.", "Take the eigen vector."])
    )
    request.param([*root.iterdir(), *SCRIPTS], root / "out")
    return root / "out"


@pytest.mark.parametrize(
    ("query", "lecture", "words"),
    [
        ("load factors", "hash-tables.txt", "load factor"),
        ("rotashun", "search-trees.txt", "rotation"),
        ("Dykstra", "graphs.srt", "Dikstra"),
        ("eigenvector", "graphs.srt", "eigen vector"),
        ("反向传播", "zh.srt", "反向傳播"),
        ("剃度下将", "zh.srt", "梯度下降"),
    ],
)
def test_search_finds_inflections_misspellings_homophones_and_the_other_script(notes, query, lecture, words):
    hit = pipeline.search(notes, query)[0]
    assert hit.lecture.endswith(lecture)
    assert words in result(notes, hit.lecture)["sentences"][hit.sentence]["text"]


def test_search_gives_the_time_and_may_find_nothing(notes, tmp_path):
    assert pipeline.search(notes, "shortest path")[0].start == 4
    assert pipeline.search(notes, "xylophonist") == []
    with pytest.raises(pipeline.UsageError, match="no notes"):
        pipeline.search(tmp_path, "tree")


def test_a_ranker_learns_a_users_taste_and_carries_it_to_another_lecture(tmp_path):
    (tmp_path / "terms.txt").write_text("key\nitem\nnumber\nbuckets\ntable\nsearch\nplan")
    ranker = pipeline.train_ranker(SCRIPTS[0], tmp_path / "terms.txt", tmp_path / "ranker.npz")
    places = []
    for model in (None, ranker):
        pipeline.summarize(SCRIPTS[1], tmp_path, ranker=model)
        places.append([term["term"].rstrip("s") for term in result(tmp_path, "course")["key_terms"]].index("key"))
    assert places[1] < min(places[0], 3)
    (tmp_path / "terms.txt").write_text("zebra")
    with pytest.raises(pipeline.UsageError, match="0 of its terms"):
        pipeline.train_ranker(SCRIPTS[0], tmp_path / "terms.txt", tmp_path / "other.npz")


def test_a_grammar_from_a_users_treebank_is_used_for_its_language(tmp_path):
    rows = "1\tDer\t_\tDET\t_\t_\t2\tdet\t_\t_\n2\t{}\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_\n"
    rows += "3\t{}\t_\tVERB\t_\t_\t0\troot\t_\t_\n4\t{}\t_\tADV\t_\t_\t3\tadvmod\t_\t_\n\n"
    (tmp_path / "de.conllu").write_text(
        "".join(rows.format(n, v, a) for a in ("dort", "ruhig") for n in ("Hund", "Baum") for v in ("steht", "wächst"))
    )
    (tmp_path / "hypernyms.tsv").write_text("Hund\tTier\nBaum\tPflanze\n")
    grammar = pipeline.train_grammar(
        tmp_path / "de.conllu", tmp_path / "de.npz", hypernyms=tmp_path / "hypernyms.tsv", language="de"
    )
    (tmp_path / "a.txt").write_text("Der Baum steht ruhig.")
    for tables, line in (((), "Der Baum steht ruhig."), (grammar, "Der Baum steht.")):
        pipeline.summarize(
            tmp_path / "a.txt", tmp_path, compress=0.75, grammar=tables, recognition=pipeline.Recognition(language="de")
        )
        assert result(tmp_path, "a.txt")["summary"][0]["text"] == line


def test_a_corpus_of_slides_and_readings(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    slides = Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Hashing", "Keys go to buckets"
    slides.save(corpus / "a.pptx")
    page = Figure()
    page.text(0.1, 0.9, "Probing")
    page.text(0.1, 0.5, "Try the next bucket")
    page.savefig(corpus / "b.pdf")
    (corpus / "c.md").write_text("# Trees\nNodes\n```\n# code\n```\nRotation\n---\nBalance")
    (corpus / "d.txt").write_text("Heaps\nSmallest on top")
    found = [(article.title, article.text.split()[-1]) for article in read_corpus(corpus)]
    assert found == [
        ("Hashing", "buckets"),
        ("Probing", "bucket"),
        ("Trees", "Nodes"),
        ("Rotation", "Balance"),
        ("Heaps", "top"),
    ]
    assert not pipeline.summarize(EXAMPLES / "scripts", tmp_path / "out", compress="auto", corpus=corpus).failed
    (corpus / "e.pdf").write_text("not a PDF")
    with pytest.raises(pipeline.UsageError, match=r"e\.pdf"):
        read_corpus(corpus)


def test_term_lists_as_people_type_them(tmp_path):
    (tmp_path / "a.txt").write_bytes(
        '\ufeff# my terms\r\n- C#\r\n\r\n"hash  table", trie；梯度\r\ntrie'.encode("utf-16-le")
    )
    assert read_terms(tmp_path / "a.txt") == ("C#", "hash table", "trie", "梯度")
