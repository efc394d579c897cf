"""An output replaces only our own unchanged file, and a run that dies leaves nothing large."""

import os
import shutil
import signal
import sys

import openpyxl
import pytest
from PIL import Image, PngImagePlugin
from support import finish, start, table

from gaeor_mm.errors import InputError
from gaeor_mm.scans.tables import table_starting, write_table
from gaeor_mm.utils.files import clear_partials, whole_file, write_text
from gaeor_mm.utils.outputs import holding, require_output

HEADER = ["path", "label", "probability"]
ROWS = [["a.jpg", "Aramon", 0.75], ["b.jpg", "Burger", 0.5]]


def rewrite(path, rows=ROWS):
    write_table(require_output(path, (path.suffix,), table_starting(*HEADER)), HEADER, rows)


def assert_kept(path, is_ours):
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"edited.*move or delete it, or change --out"):
        require_output(path, (path.suffix,), is_ours)
    assert path.read_bytes() == before


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(b"Burger", b"Berger"),
        lambda text: text.replace(b"0.5", b"0.6"),
        lambda text: b"".join(text.splitlines(True)[:-1]),
        lambda text: text + text.splitlines(True)[-1],
        lambda text: text.replace(b"\r\n", text[4:5] + b'"seen"\r\n'),
        lambda text: text.replace(b'"', b""),
    ],
    ids=["text", "number", "row deleted", "row added", "column added", "saved by pandas"],
)
def test_an_edited_table_is_kept(tmp_path, suffix, edit):
    path = tmp_path / f"out{suffix}"
    rewrite(path)
    before = path.stat()
    path.write_bytes(edit(path.read_bytes()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_kept(path, table_starting(*HEADER))


def test_an_edited_workbook_page_or_picture_is_kept(tmp_path):
    rewrite(tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [list(row) for row in book.active.values] == [HEADER, *ROWS]
    book.active["B2"] = "Burger"
    book.save(tmp_path / "out.xlsx")
    assert_kept(tmp_path / "out.xlsx", table_starting(*HEADER))

    write_text(tmp_path / "out.html", "<p>ours</p>")
    require_output(tmp_path / "out.html", (".html",), holding("ours"))
    (tmp_path / "out.html").write_text("<p>ours</p><p>Checked.</p>")
    assert_kept(tmp_path / "out.html", holding("ours"))

    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", "ours")
    with whole_file(tmp_path / "out.png") as scratch:
        Image.new("RGB", (4, 4)).save(scratch, "PNG", pnginfo=mark)
    require_output(tmp_path / "out.png", (".png",), holding("ours"))
    Image.new("RGB", (4, 4), "red").save(tmp_path / "out.png", pnginfo=mark)
    assert_kept(tmp_path / "out.png", holding("ours"))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_an_unchanged_table_is_replaced_wherever_it_was_copied(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"out{suffix}"
    rewrite(path)
    copy = shutil.copyfile(path, tmp_path / f"copy{suffix}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "emptied"))
    for place in (path, copy):
        before = place.read_bytes()
        rewrite(place, ROWS[:1])
        assert place.read_bytes() != before
    assert sorted(tmp_path.iterdir()) == [copy, path]


def test_a_table_is_known_without_a_home_folder(tmp_path, monkeypatch):
    try:
        os.setxattr(tmp_path, "user.probe", b"1")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    monkeypatch.setenv("XDG_STATE_HOME", os.devnull)
    rewrite(tmp_path / "out.csv")
    rewrite(tmp_path / "out.csv", ROWS[:1])
    assert len(table(tmp_path / "out.csv")) == 1


def test_an_edit_during_the_run_is_kept_and_so_is_the_result(tmp_path):
    path = tmp_path / "out.csv"
    rewrite(path)

    def slow_rows():
        yield ROWS[0]
        path.write_text("mine")

    with pytest.raises(InputError, match=r"was edited.*out-2\.csv"):
        rewrite(path, slow_rows())
    assert path.read_text() == "mine"
    assert [row["label"] for row in table(tmp_path / "out-2.csv")] == ["Aramon"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_link_and_a_mode_are_kept(tmp_path, mode):
    link = tmp_path / "latest.csv"
    target = tmp_path / "results" / "2024.csv"
    link.symlink_to("results/2024.csv")
    rewrite(link)
    target.chmod(mode)
    rewrite(link, ROWS[:1])
    assert link.is_symlink() and len(table(target)) == 1
    assert target.stat().st_mode & 0o777 == mode
    assert list(target.parent.iterdir()) == [target]


# Stands for any command: it leaves a draft beside its scratch file, as safetensors does.
WRITER = """
import sys, time
from types import SimpleNamespace
from gaeor_mm.cli import main
from gaeor_mm.utils.files import whole_file

def run(_):
    with whole_file(sys.argv[1]) as scratch:
        scratch.with_name(".tmpA1b2C3").write_bytes(bytes(1000))
        print("writing", flush=True)
        time.sleep(60)

main.parser = lambda: SimpleNamespace(parse_args=lambda _: SimpleNamespace(run=run))
main.signal.signal(main.signal.SIGHUP, main.signal.SIG_DFL)
main.main()
"""


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_no_draft(tmp_path, stop):
    path = tmp_path / "model.safetensors"
    path.write_text("earlier")
    writer = start(sys.executable, "-c", WRITER, path)
    assert writer.stdout.readline() == "writing\n"
    clear_partials(tmp_path)
    assert list(tmp_path.glob("*/.tmp*")), "a draft that is being written must stay"
    writer.send_signal(stop)
    finish(writer, -stop if stop == signal.SIGKILL else 128 + stop)
    assert path.read_text() == "earlier"
    if stop == signal.SIGKILL:  # Nothing runs on that one, so the next output clears up.
        write_text(tmp_path / "next.txt", "")
        (tmp_path / "next.txt").unlink()
    assert list(tmp_path.iterdir()) == [path]


FULL_DISK = """
import resource, signal, sys
from gaeor_mm.errors import InputError
from gaeor_mm.scans.tables import write_table

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
for path, count in zip(sys.argv[1:], (9000, 9000, 1)):
    try:
        write_table(path, ["path"], ([f"{n}.jpg"] for n in range(count)))
    except InputError as error:
        print(error)
"""


def test_a_full_disk_leaves_the_earlier_table_and_nothing_else(tmp_path):
    paths = [tmp_path / name for name in ("long.csv", "long.xlsx", "short.xlsx")]
    for path in paths:
        rewrite(path)
    before = {path: path.read_bytes() for path in paths}
    said = finish(start(sys.executable, "-B", "-c", FULL_DISK, *paths, TMPDIR=tmp_path))
    assert said.splitlines() == [f"{path}: cannot be written: File too large" for path in paths]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
