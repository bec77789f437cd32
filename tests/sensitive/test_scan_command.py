import json
import os
import subprocess
import zipfile

from tests.support.workspace import BIN

ID = "110101199003071233"


def run_scan(directory, *arguments, status):
    result = subprocess.run(
        [BIN / "campus", "scan", *arguments], cwd=directory, capture_output=True, encoding="utf-8"
    )
    assert result.returncode == status, result.stderr
    assert ID not in result.stdout + result.stderr
    return result


def test_scan_directory_outside_a_workspace(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / f"{ID}.txt").write_text("在线赌场")
    (tmp_path / os.fsdecode(b"\xc3\xfb.txt")).write_text("nothing")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("list.csv", f"姓名,身份证号\n张三,{ID}\n")
    findings = json.loads(run_scan(tmp_path, ".", "--json", status=1).stdout)
    assert [(finding["url"], finding["kind"], finding["location"]) for finding in findings] == [
        ("11**************33.txt", "word", "line 1"),
        ("11**************33.txt", "cn_id", "name"),
        ("a.zip", "cn_id", "list.csv, cell B2"),
    ]
    assert "身份证号: 11**************33" in run_scan(tmp_path, "a.zip", status=1).stdout


def test_unread_files_are_reported(tmp_path):
    (tmp_path / "clean.txt").write_text("nothing")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(50))
    assert "logo.png: image_only" in run_scan(tmp_path, ".", status=0).stderr
    run_scan(tmp_path, "logo.png", status=2)
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.7\n")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "dangling").symlink_to("nowhere")
    result = run_scan(tmp_path, ".", "--json", status=2)
    assert json.loads(result.stdout) == []
    for line in ("cut.pdf: corrupt", "pipe: not a regular file", "dangling: No such file"):
        assert line in result.stderr
    assert "does not exist" in run_scan(tmp_path, f"{ID}.doc", status=2).stderr


def test_scan_uses_workspace_words_and_patterns(make_workspace):
    here = make_workspace(CAMPUS_PATTERNS={"badge": r"B-\d{6}"})
    (here.root / "words.txt").write_text("代考\r\n", "utf-16")
    (here.root / "a.txt").write_text("代考 B-123456")
    assert {finding["kind"] for finding in here.run_json("scan", "a.txt", status=1)} == {"badge", "word"}
