from pipeline.inputs.termlist import read_terms


def test_term_lists_as_people_type_them(tmp_path):
    (tmp_path / "a.txt").write_bytes(
        '\ufeff# my terms\r\n- C#\r\n\r\n"hash  table", trie；梯度\r\ntrie'.encode("utf-16-le")
    )
    assert read_terms(tmp_path / "a.txt") == ("C#", "hash table", "trie", "梯度")
