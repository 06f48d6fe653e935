"""The pages, opened from disk in headless Chromium."""

import json
import os
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from support import MANDARIN, RECORDINGS, SCRIPTS, TINY, result, speech, srt, write_media

import pipeline

SOURCE = RECORDINGS[0].name
HOSTILE = "Close with </script><img src=x onerror=alert(1)> or <b & # --> today."
NAME = "<b>a#1 & 100%.json"
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not path:
        pytest.skip("install Chromium, or name it in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=[*QUIET.split(), "--autoplay-policy=no-user-gesture-required"]
        )


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    yield lambda path, fragment="": (page.goto(path.as_uri() + fragment), page)[1]
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Notes on Chinese captions, hostile text, a video and a format that browsers can't play, moved after writing."""
    root = tmp_path_factory.mktemp("varied") / "made"
    write_media(root / "in" / "old #1.avi", speech(0, 12), codec="mp2", video="mpeg4", rate=32000)
    write_media(root / "in" / "new #1.webm", speech(0, 12), codec="libopus", video="libvpx")
    for name in ("old #1", "new #1"):
        (root / "in" / f"{name}.srt").write_text(
            srt(["ALICE: Um, trees have very deep roots.", "BOB: Do they really?", "ALICE: They do, and leaves too."])
        )
    (root / "in" / "zh.srt").write_text(srt(MANDARIN.split()), encoding="utf-8")
    (root / "in" / NAME).write_text(json.dumps({"sentences": [{"text": HOSTILE, "speaker": "<i>"}]}))
    shutil.copy(SCRIPTS[0], root / "in")
    options = pipeline.Recognition(TINY.model, captions=True)
    assert not pipeline.summarize(root / "in", root / "out", ratio=1, compress=0.8, recognition=options).failed
    return root.rename(root.with_name("moved")) / "out"


def now(page):
    return page.evaluate("player.currentTime")


def until(page, condition):
    page.wait_for_function(f"() => {condition}", timeout=20_000)


def test_lines_terms_and_addresses_jump_and_the_transcript_follows(visit, example_notes):
    notes, page = result(example_notes / "notes", SOURCE), visit(example_notes / "notes" / f"{SOURCE}.html", "#t=60")
    until(page, "player.readyState > 0 && player.currentTime == 60")
    page.locator("#transcript .line button").nth(20).focus()
    page.keyboard.press("Enter")
    assert now(page) == pytest.approx(notes["sentences"][20]["start"], abs=1)
    page.evaluate("player.playbackRate = 4")
    expect(page.locator("#transcript [aria-current]")).to_have_attribute("data-sentence", "21", timeout=20_000)
    page.evaluate("player.playbackRate = 0.1")
    term = notes["key_terms"][0]
    for mention in (0, 1):
        page.locator(".term").first.click()
        assert now(page) == pytest.approx(notes["sentences"][term["sentences"][mention]]["start"], abs=0.5)
    assert page.locator("#timeline .tick").count() == len(term["sentences"])
    doubtful = [w["text"] for s in notes["sentences"] for w in s["words"] if w["confidence"] < 0.7]
    assert doubtful
    assert page.locator("#transcript mark").all_text_contents() == doubtful


def test_playing_the_summary_plays_only_its_sentences(visit, example_notes):
    lines, page = result(example_notes / "notes", SOURCE)["summary"], visit(example_notes / "notes" / f"{SOURCE}.html")
    assert "saves" in page.inner_text("#saving")
    page.evaluate("player.playbackRate = 4")
    page.click("#play")
    expect(page.locator("#play")).to_have_text("Play the summary", timeout=40_000)
    played = page.evaluate(
        "[...Array(player.played.length).keys()].map(i => [player.played.start(i), player.played.end(i)])"
    )
    assert all(any(a <= line["start"] + 0.1 and line["end"] - 0.1 <= b for a, b in played) for line in lines)
    assert sum(b - a for a, b in played) < sum(line["end"] - line["start"] + 1.5 for line in lines)


def test_the_slider_changes_the_summary_by_keyboard(visit, example_notes):
    notes, page = result(example_notes / "notes", SOURCE), visit(example_notes / "notes" / f"{SOURCE}.html")
    assert page.locator("#summary .line > span").all_text_contents() == [line["text"] for line in notes["summary"]]
    page.press("#length", "End")
    sentences = page.locator("#summary .line > span").all_text_contents()
    assert len(sentences) == len(notes["sentences"])
    page.press("#length", "Home")
    shown = page.locator("#summary .line > span").all_text_contents()
    first = sentences.index(shown[0])
    assert shown == sentences[first : first + len(shown)]  # one passage
    assert len(shown) < len(notes["summary"])


def test_the_course_page_searches_and_links_its_glossary(visit, example_notes, varied):
    page = visit(example_notes / "notes" / "index.html")
    page.locator("#glossary a", has_text="load factor").first.click()
    expect(page.locator("#transcript [aria-current]")).to_contain_text("called the load factor")
    page.click(".home")
    page.fill("#query", "Rotations")
    page.locator("#results a").first.click()
    expect(page.locator("#transcript [aria-current]")).to_contain_text("rotation")
    visit(varied / "index.html").fill("#query", "反向传播")
    assert page.locator("#results mark").first.inner_text() == "反向傳播"


@pytest.mark.parametrize(("source", "kind"), [("old #1.avi", "AUDIO"), ("new #1.webm", "VIDEO")])
def test_moved_notes_play_any_format_and_show_stills_speakers_and_dropped_words(visit, varied, source, kind):
    page = visit(varied / f"{source}.html")
    until(page, "player.duration > 11 && document.querySelector('#chapters img').naturalWidth == 320")
    assert page.evaluate("player.tagName") == kind
    assert page.locator("#transcript .speaker").all_text_contents() == ["Alice", "Bob · question", "Alice"]
    page.check("#dropped")
    assert "Um" in page.locator("#summary del").first.inner_text()


def test_markup_in_speech_and_names_stays_text(visit, varied):
    page = visit(varied / "index.html")
    page.fill("#query", "onerror")
    page.click("#results a")
    assert page.inner_text("h1") == NAME.removesuffix(".json")
    assert page.inner_text("#transcript .line > span") == f"<i> {HOSTILE}"
    assert page.locator("img, audio, #play").count() == 0


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_no_serious_accessibility_fault_and_no_sideways_scroll(visit, example_notes, varied, scheme, width):
    for path in (
        example_notes / "notes" / f"{SOURCE}.html",
        varied / "index.html",
        varied / "zh.srt.html",
        varied / "new #1.webm.html",
    ):
        page = visit(path)
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = Axe().run(page).response["violations"]
        assert [
            (v["id"], v["nodes"][0]["html"])
            for v in found
            if v["impact"] in ("serious", "critical") and v["id"] != "video-caption"
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
