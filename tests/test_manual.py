"""The manual's commands and Python, run as they are printed, and its links."""

import io
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stdout
from unittest import mock

import pytest
from support import ROOT, finish, start, table

from gaeor_mm import apis
from gaeor_mm.scans.generated import generate_leaves

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A reader's folder, with what the pages take it to hold."""
    folder = tmp_path_factory.mktemp("reader")
    made = generate_leaves(folder / "made", cultivars=2, train=2, test=1, size=128)
    shutil.copytree(made / "train", folder / "scans")
    (folder / "new_scans").mkdir()
    shutil.copy(made / "test/cultivar_02/3.png", folder / "new_scans")
    return folder


def check_a_long_command(words):
    """What takes a GPU, a benchmark's data or an installation must at least name what exists."""
    match words:
        case ["make", *targets]:
            finish(start("make", "--dry-run", *targets))
        case ["source", ".venv/bin/activate"]:
            assert "-m venv .venv" in (ROOT / "Makefile").read_text()
        case ["pip", "install", "-e", extra]:
            assert f"\n{extra.strip('.[]')} = [" in (ROOT / "pyproject.toml").read_text()
        case ["bash", script, config, processes]:
            assert (ROOT / script).is_file() and (ROOT / config).is_file()
            assert apis.load_config(config).train_dataloader.batch_size % int(processes) == 0
        case ["python", "-m", module, *options]:
            with (
                mock.patch("sys.argv", [module, "--help"]),
                redirect_stdout(io.StringIO()) as printed,
                pytest.raises(SystemExit, match=r"^0$"),
            ):
                runpy.run_module(module, run_name="__main__")
            usage = printed.getvalue()
            assert all(option in usage for option in options if option.startswith("--"))
        case _:
            pytest.fail(f"nothing checks {words}")


@pytest.mark.parametrize("page", ["README.md", "docs/own-data.md"])
def test_a_page_runs_from_top_to_bottom(page, home, gaeor, monkeypatch):
    monkeypatch.chdir(home)
    # Explaining runs the real network once for each region that it covers.
    monkeypatch.setattr("gaeor_mm.inference.evidence._COVERS", 2)
    for words in commands(page):
        if words[:2] == ["gaeor", "train"]:
            gaeor(
                *words[1:],
                "--cfg-options",
                "train_cfg.max_epochs=1",
                "train_dataloader.batch_size=2",
            )
        elif words[0] == "gaeor":
            gaeor(*words[1:])
        else:
            check_a_long_command(words)
        for flag in {"--out", "--work-dir"} & {*words}:
            assert (home / words[words.index(flag) + 1]).exists()
    for code in blocks(page, "python"):
        exec(code, {})
    assert [row["label"] for row in table("predictions.csv")] == ["cultivar_02"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.+?)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
