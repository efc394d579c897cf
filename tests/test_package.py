"""The package away from its checkout, and the way its imports run."""

import ast
import shutil
import sys
import sysconfig
import venv

from support import ROOT, SWIN, finish, metrics, start, write_config

# Each part may import those before it.
LAYERS = [
    *("errors", "utils", "compat", "scans", "evaluation", "networks", "models", "datasets"),
    *(
        "weights",
        "inference",
        "features",
        "visualization",
        "engine",
        "registration",
        "web",
        "apis",
        "cli",
    ),
]


def test_imports_run_one_way():
    for path in (ROOT / "gaeor_mm").glob("**/*.py"):
        layer = path.relative_to(ROOT / "gaeor_mm").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if (
                isinstance(node, ast.ImportFrom)
                and node.module.startswith("gaeor_mm")
                and layer != "__init__"
            ):
                for used in node.module.split(".")[1:2] or [name.name for name in node.names]:
                    assert LAYERS.index(used) <= LAYERS.index(layer), f"{path} imports {used}"


def test_the_wheel_holds_everything_and_trains_from_another_folder(leaves, tmp_path):
    source = tmp_path / "source"
    for name in ("gaeor_mm", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip"]
    finish(start(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source))

    # A new environment, which borrows the dependencies but not the link to the checkout.
    venv.create(tmp_path / "env", symlinks=True)
    wheel, python = next(tmp_path.glob("*.whl")), tmp_path / "env/bin/python"
    finish(start(*pip, "--python", python, "install", "--no-deps", wheel))
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for name, place in (("gaeor_mm", "gaeor_mm"), ("configs", "gaeor_mm/configs")):
        for path in (source / name).rglob("*.*"):
            assert (site / place / path.relative_to(source / name)).is_file(), path
    shutil.rmtree(source)

    config = write_config(tmp_path, "gaeor_swint_custom", SWIN)
    finish(start(tmp_path / "env/bin/gaeor", "train", config, "--data", leaves, cwd=tmp_path))
    assert metrics(tmp_path / "work_dirs/tiny")["images"] == 9
