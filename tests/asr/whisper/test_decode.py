from asr.whisper.decode import ends_in_loop


def test_decoder_loops_are_distinguished_from_a_speakers_repetitions():
    assert ends_in_loop([5, 6, *[1, 2, 3] * 11])
    assert ends_in_loop(list(range(12)) * 4)
    assert not ends_in_loop([5, 6, *[1, 2, 3] * 5])
    assert not ends_in_loop(list(range(12)) * 3)
