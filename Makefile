# The targets install what they need into .venv, and again only when the dependencies change.
# On Linux, pip's torch brings gigabytes of CUDA libraries. To do without them, set
# PIP_EXTRA_INDEX_URL to the index of CPU builds that PyTorch's install page gives.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-wheel

# Train on the sample shop and serve it. To use another port: make demo PORT=8080
demo: .venv/has-train
	$(BIN)/nextpick demo $(if $(PORT),--port $(PORT))

test: lint
	$(BIN)/pytest

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Build the wheel, install it in a new environment outside the checkout, and train and serve there.
test-wheel: .venv/has-dev
	$(BIN)/pytest tests/packaging/check_wheel.py

# The stem names an extra. Each extra includes `train`.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[$*]'
	@touch $@ .venv/has-train

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo 'nextpick needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.11' >&2; \
		exit 1; }
	$(PYTHON) -m venv .venv
