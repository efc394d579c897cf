PYTHON ?= python3
# The address of the build of PyTorch to install, in place of pip's default; see docs/installing.md.
TORCH_INDEX ?=
# How many tests run at once: one for each core, up to four, or a number.
WORKERS ?= logical
BIN := .venv/bin

.PHONY: install demo test lint gpu

install: .venv/installed

demo: .venv/installed
	$(BIN)/gaeor train gaeor_swint_demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses $(WORKERS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Random weights and generated images: it needs no network once installed.
gpu: .venv/installed-dev
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("No GPU found.")'
	$(BIN)/python -m pytest -q tests/test_gpu.py
	$(BIN)/python -m benchmarks.recommended --random-weights --images 2000
	$(BIN)/python -m benchmarks.speed --compile

# mmengine requires opencv-python by name, and that build needs libGL, which servers often lack.
.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(BIN)/pip install torch torchvision --index-url $(TORCH_INDEX))
	$(BIN)/pip install -e .
	$(BIN)/python -c 'import cv2' 2>/dev/null || \
		$(BIN)/pip install --force-reinstall --no-deps opencv-python-headless
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -e '.[dev]'
	touch $@
