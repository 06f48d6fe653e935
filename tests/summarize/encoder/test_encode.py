import numpy as np
import pytest
import torch
from support import MANDARIN, Messages, lectures, transcript

from summarize.encoder import encode
from summarize.encoder.checkpoint import EncoderFiles
from summarize.encoder.encode import LectureEncoder, encode_query
from summarize.encoder.floats import FloatArithmetic
from summarize.models.pretrained import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from summarize.signals import sentence_signals, token_signals
from summarize.tokens import TokenTable

TEXTS = [sentence.text for sentence in lectures()[0].sentences[:12]]


@pytest.fixture(scope="module")
def encoder():
    return LectureEncoder("cpu", cores=2)


@pytest.fixture(scope="module")
def multilingual_files():
    return EncoderFiles(MULTILINGUAL_ENCODER, print)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (ENGLISH_ENCODER, "A hash table finds any item in about one step.", [-0.0076, 0.0813, -0.0424, -0.0359]),
        (MULTILINGUAL_ENCODER, "梯度下降是訓練神經網路的方法。", [-0.0198, 0.0443, -0.0182, 0.0028]),
    ],
)
def test_a_vector_starts_as_that_of_the_transformers_library_does(name, text, expected):
    assert encode_query(name, text)[:4] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("language", "texts", "name"), [("en", TEXTS, ENGLISH_ENCODER), ("zh", MANDARIN.split()[:3], MULTILINGUAL_ENCODER)]
)
def test_a_lectures_vectors_are_near_those_of_its_sentences_alone(encoder, language, texts, name):
    lecture = encoder.encode(transcript(*texts, texts[0], language=language))
    assert lecture.encoder == name
    alone = np.stack([encode_query(name, text) for text in (*texts, texts[0])])
    assert (lecture.vectors * alone).sum(1).min() > 0.99


def test_empty_overlong_and_undecodable_sentences_get_unit_vectors(encoder):
    vectors = encoder.encode(transcript("", "word " * 5000, "a \udc80 b", language="en")).vectors
    assert np.linalg.norm(vectors.astype(float), axis=1) == pytest.approx([1, 1, 1], abs=0.01)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_torch_gives_the_same_vectors_and_signals(encoder, device, monkeypatch):
    expected = encoder.encode(transcript(*TEXTS))
    monkeypatch.setattr(encode, "choose_arithmetic", lambda *_: FloatArithmetic(torch, device))
    found = LectureEncoder(device).encode(transcript(*TEXTS))
    assert (found.vectors * expected.vectors).sum(1).min() > 0.99
    assert np.abs(found.sentence_signals - expected.sentence_signals).mean() < 0.15
    assert np.abs(found.piece_signals - expected.piece_signals).mean() < 0.15


def test_the_cpu_takes_over_from_a_full_gpu(encoder, monkeypatch):
    def choose(device, say):
        if device == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return FloatArithmetic()

    expected = encoder.encode(transcript(*TEXTS)).vectors
    monkeypatch.setattr(encode, "choose_device", lambda device, say: device)
    monkeypatch.setattr(encode, "choose_arithmetic", choose)
    messages = Messages()
    vectors = LectureEncoder("cuda", say=messages.say).encode(transcript(*TEXTS)).vectors
    assert (vectors * expected).sum(1).min() > 0.99
    assert "CPU" in messages.text


@pytest.mark.parametrize(
    "text", ["什麼是 Gradient  Accumulation？①ｆｕｌｌ 😀 \udc80", " a\u3000b\n𠀀x", "", "x " * 300]
)
def test_a_query_gets_the_same_tokens_from_the_narrowed_vocabulary(multilingual_files, text):
    assert multilingual_files.query_ids(text) == multilingual_files.tokenize([text])[0].ids


@pytest.mark.parametrize(
    ("language", "statement", "others"),
    [
        (
            "en",
            "Osmosis is the movement of water across a membrane.",
            {
                "needs_context": "That is why he gave it to them.",
                "logistics": "Please hand in your essays by Friday.",
                "board": "So this one goes over here, and that one cancels.",
            },
        ),
        (
            "zh",
            "光合作用是植物利用阳光制造养分的过程。",
            {"needs_context": "所以它就变成这样了。", "logistics": "请大家下周五之前交作业。"},
        ),
    ],
)
def test_the_signals_tell_a_statement_from_what_has_no_place_in_notes(encoder, language, statement, others):
    signals = sentence_signals([encoder.encode(transcript(statement, *others.values(), language=language))])
    assert signals["in_point"].argmax() == signals["in_definition"].argmax() == 0
    assert [signals[name][number] > signals[name][0] + 1 for number, name in enumerate(others, 1)] == [True] * len(
        others
    )


@pytest.mark.parametrize(
    ("language", "text", "term"),
    [
        ("en", "The loss of water from a leaf is called transpiration.", "transpiration"),
        ("zh", "叶子失去水分的过程就叫做蒸腾。", "蒸腾"),
    ],
)
def test_a_words_signal_reaches_its_token_after_repeated_empty_and_overlong_sentences(encoder, language, text, term):
    lecture = transcript(text, "", "😀 e\u0301 " + "word " * 300, text, language=language)
    tokens = TokenTable([lecture])
    defined = token_signals(tokens, [encoder.encode(lecture)])["defined"]
    first, last = (np.flatnonzero(tokens.sentence == sentence) for sentence in (0, 3))
    assert defined[first].tolist() == defined[last].tolist()
    assert tokens.forms[tokens.form[last[defined[last].argmax()]]] == term
