"""Makes format-1.tar.gz: notes as version 0.1 (commit bb11c42) left them, with a user's edits in each state.

Run it with that version's `lecsum` on the PATH, in an empty folder. The archive leaves out the example recordings.
"""

import shutil
import subprocess
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TEXTS = {
    "3-code.srt": ["We pass &notes to the function.", "It reads A[HASH] from the table.", "Then it returns the valve."],
    "4-梯度.srt": ["我们用剃度下降训练模型。", "每一步都更新参数。", "步子不能太大。"],
    "6-ру.srt": ["Сегодня мы изучаем новый предмет.", "Он нужен для R&D и для жизни."],
    "5-deleted.srt": ["A trie stores words letter by letter.", "Its depth is the length of the key."],
}


def summarize():
    subprocess.run(["lecsum", "summarize", "course", "--out", "notes", "--model", "tiny", "--ratio", "0.3"], check=True)


def edit(name, old, new):
    text = (path := Path("notes", name)).read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


shutil.copytree(HERE.parents[1] / "examples" / "course", "course")
for name, lines in TEXTS.items():
    cues = (f"{i + 1}\n00:00:{4 * i:02},000 --> 00:00:{4 * i + 4:02},000\n{line}\n\n" for i, line in enumerate(lines))
    Path("course", name).write_text("".join(cues), "utf-8")
summarize()
edit("2-search-trees.opus.srt", "rotation", "pirouette")
edit("2-search-trees.opus.json", "announcement", "proclamation")
edit("4-梯度.srt.srt", "剃度", "梯度")
edit("4-梯度.srt.srt", "太大。", "太大！")
edit("2-search-trees.opus.srt", "Thursday", "Friday")
summarize()
edit("2-search-trees.opus.lecsum.srt", "Friday", "Saturday")  # a newer correction of the same word
edit("4-梯度.srt.vtt", "每一步", "然后每一步")  # this version puts it at the end of the sentence before
edit("1-hash-tables.opus.srt", "paradox", "problem")  # the next run takes these files for its own
edit("6-ру.srt.srt", "предмет", "элемент")
edit("6-ру.srt.srt", "R&D", "R and D")
edit("5-deleted.srt.vtt", "depth", "height")
summarize()
edit("3-code.srt.srt", "valve", "value")  # no run has seen these two
Path("notes/1-hash-tables.opus.chapters.txt").write_text("0:00 Hello\n1:00 Collisions\n")
Path("course/5-deleted.srt").unlink()
with tarfile.open(HERE / "format-1.tar.gz", "w:gz") as archive:
    for folder in ("course", "notes"):
        archive.add(folder, filter=lambda file: None if file.name.endswith(".opus") else file)
