import pytest
from support import SCRIPTS, result

import pipeline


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
