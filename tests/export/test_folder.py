import os
import subprocess
import sys

from turntrace_export import RecordingFolder, files
from turntrace_export.files import Kind

from tests.export.sandbox import eventually

LINE = b'{"resourceSpans":[]}'.ljust(999)


def test_the_cap_spares_unsent_spans_strangers_and_a_live_writers_file(tmp_path):
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    spared = [
        f"20200101T000000Z-{gone.pid}-aa-0001.unsent.jsonl",
        f"20200101T000000Z-{os.getpid()}-bb-0002.jsonl",
        "mine.jsonl",
        "notes.txt",
    ]
    doomed = [f"20200101T000000Z-{os.getpid()}-bb-0001.jsonl", f"20200101T000000Z-{gone.pid}-cc.open"]
    for name in spared + doomed:
        (tmp_path / name).write_bytes(LINE)
    messages = set()
    folder = RecordingFolder(tmp_path, 16_000 / 1e9, notify=lambda key, message: messages.add(message))
    for _ in range(100):
        folder.append(LINE)
    names = set(os.listdir(tmp_path))
    assert names >= set(spared) and names.isdisjoint(doomed) and len(messages) == 1
    assert sum(file.stat().st_size for file in tmp_path.glob("2*")) <= 16_000


def test_unsent_spans_are_written_past_the_cap(tmp_path):
    folder = RecordingFolder(tmp_path, 8_000 / 1e9, kind=Kind.UNSENT)
    for _ in range(20):
        folder.append(LINE)
    assert sum(file.stat().st_size for file in tmp_path.glob("*.unsent.jsonl")) == 20_000


def test_a_folder_with_other_files_has_only_ours_ignored_by_git(tmp_path):
    (tmp_path / "main.py").touch()
    RecordingFolder(tmp_path).append(LINE)
    RecordingFolder(tmp_path, received=True).append(LINE)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    status = subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert status.stdout.splitlines() == ["?? .gitignore", "?? main.py"]


def test_a_file_that_was_taken_away_is_not_written_to_again(tmp_path):
    folder = RecordingFolder(tmp_path, kind=Kind.UNSENT)
    taken = folder.append(b"{}").rename(tmp_path / "taken")
    assert folder.append(b"[]").read_bytes() == b"[]\n" and taken.read_bytes() == b"{}\n"


def crowd(folder, count):
    for number in range(count):
        (folder / f"20200101T000000Z-{2**22 + 1}-{number:08x}-0001.jsonl").write_bytes(LINE)
        os.utime(folder / f"20200101T000000Z-{2**22 + 1}-{number:08x}-0001.jsonl", (number, number))


def test_writers_that_add_little_do_not_each_measure_a_crowded_folder(tmp_path, monkeypatch):
    crowd(tmp_path, 3000)
    parsed, parse = [], files.parse
    monkeypatch.setattr(files, "parse", lambda name: parsed.append(name) or parse(name))
    for _ in range(20):
        RecordingFolder(tmp_path).append(LINE)
    assert len(list(tmp_path.glob("*.jsonl"))) == 3020 and len(parsed) < 2 * 3020


def test_a_crowded_folder_is_brought_under_its_cap_by_many_small_writers(tmp_path):
    crowd(tmp_path, 3000)
    for _ in range(1000):
        RecordingFolder(tmp_path, 2000 * len(LINE) / 1e9).append(LINE)
    eventually(lambda: len(os.listdir(tmp_path)) < 3000)
