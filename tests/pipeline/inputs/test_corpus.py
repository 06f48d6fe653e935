import pytest
from matplotlib.figure import Figure
from pptx import Presentation
from support import EXAMPLES

import pipeline
from pipeline.inputs.corpus import read_corpus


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


def test_a_long_first_line_keeps_its_last_word_apart_from_the_next(tmp_path):
    (tmp_path / "long.txt").write_text("word " * 50 + "end\nnext")
    assert read_corpus(tmp_path)[0].text.split()[-2:] == ["end", "next"]
