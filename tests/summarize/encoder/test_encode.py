import numpy as np
import pytest
import torch
from support import MANDARIN, Messages, lectures, transcript

from summarize.encoder import encode
from summarize.encoder.checkpoint import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from summarize.encoder.encode import LectureEncoder, encode_query
from summarize.encoder.floats import FloatArithmetic

TEXTS = [sentence.text for sentence in lectures()[0].sentences[:12]]


@pytest.fixture(scope="module")
def encoder():
    return LectureEncoder("cpu", cores=2)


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
def test_torch_gives_the_same_vectors(encoder, device, monkeypatch):
    expected = encoder.encode(transcript(*TEXTS)).vectors
    monkeypatch.setattr(encode, "_choose_arithmetic", lambda *_: FloatArithmetic(torch, device))
    assert (LectureEncoder(device).encode(transcript(*TEXTS)).vectors * expected).sum(1).min() > 0.99


def test_the_cpu_takes_over_from_a_full_gpu(encoder, monkeypatch):
    def choose(device, say):
        if device == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return FloatArithmetic()

    expected = encoder.encode(transcript(*TEXTS)).vectors
    monkeypatch.setattr(encode, "choose_device", lambda device, say: device)
    monkeypatch.setattr(encode, "_choose_arithmetic", choose)
    messages = Messages()
    vectors = LectureEncoder("cuda", say=messages.say).encode(transcript(*TEXTS)).vectors
    assert (vectors * expected).sum(1).min() > 0.99
    assert "CPU" in messages.text
