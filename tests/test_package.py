"""The package away from its checkout, and the way its imports run."""

import ast
import shutil
import sys
import sysconfig
import venv

from support import ROOT, SWIN, finish, metrics, start, write_config

# Each part may import those before it.
LAYERS = [
    *("errors", "utils", "compat", "leaves", "scans", "evaluation", "collection", "weights"),
    *("models", "datasets", "inference", "pages", "engine", "registration", "apis", "web", "cli"),
]


def imports_of(path, as_it_loads=False):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    for node in tree.body if as_it_loads else ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def modules():
    for path in (ROOT / "gaeor_mm").glob("**/*.py"):
        layer = path.relative_to(ROOT / "gaeor_mm").parts[0].removesuffix(".py")
        if layer != "__init__":
            yield layer, path


def test_imports_run_one_way():
    for layer, path in modules():
        for package, used, *_ in (f"{name}.".split(".") for name in imports_of(path)):
            if package == "gaeor_mm" and (path.name, used) != ("__init__.py", "web"):  # apis.serve
                assert LAYERS.index(used) <= LAYERS.index(layer), f"{path} imports {used}"


def test_only_the_papers_import_openmmlab_as_they_load():
    for layer, path in modules():
        if layer not in ("models", "datasets", "engine", "compat") and path.name != "running.py":
            assert not [
                name for name in imports_of(path, True) if name.startswith(("mmc", "mme", "mmp"))
            ], path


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
