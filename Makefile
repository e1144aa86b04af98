# The targets install what they need into .venv, and again only when the dependencies change.
# On Linux, pip's torch brings gigabytes of CUDA libraries. To do without them, set
# PIP_EXTRA_INDEX_URL to the index of CPU builds that PyTorch's install page gives.

VERSION := $(shell read -r line < .python-version; echo $$line)
PYTHON ?= $(if $(shell command -v python$(VERSION)),python$(VERSION),python3)
JOBS ?= 2
BIN := .venv/bin
PIP := $(BIN)/pip$(VERSION)
# Test files run side by side. A file stays in one process, so that its tests share their servers.
PARALLEL := --numprocesses $(JOBS) --dist loadfile

.PHONY: demo test check coverage lint lint-js test-wheel test-floors

# Train on the sample shop and `nextpick run` it. To use another port: make demo PORT=8080
demo: .venv/has-train
	$(BIN)/nextpick demo $(if $(PORT),--port $(PORT))

test: lint
	$(BIN)/pytest $(PARALLEL)

# For use between commits: lint, and the tests that need no training, browser or long wait.
check: lint
	$(BIN)/pytest $(PARALLEL) -m 'not slow'

# Branch coverage, with subprocesses. To measure some tests only: make coverage TESTS=tests/core
coverage: .venv/has-dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest $(PARALLEL) $(TESTS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/has-dev lint-js
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# ESLint and tsc. Without Node.js they are skipped, or fail in CI.
ifneq ($(or $(CI),$(shell command -v npm)),)
lint-js: node_modules/.package-lock.json
	npm run lint
else
lint-js:
	@echo "Skipped the checks of the console's JavaScript: npm is not installed."
endif

node_modules/.package-lock.json: package.json package-lock.json
	npm ci

# Build the wheel, install it in a new environment outside the checkout, and train and serve there.
test-wheel: .venv/has-dev
	$(BIN)/pytest tests/packaging/check_wheel.py

# The tests in an environment of their own, with every dependency at its lower bound.
FLOORS := .venv/floors
test-floors: $(PIP)
	$(BIN)/python -m venv --clear $(FLOORS)
	sed -nE 's/^ +"([a-z-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --constraint $(FLOORS)/floors.txt --editable '.[dev]'
	$(FLOORS)/bin/pytest $(PARALLEL) $(TESTS)

# The stem names an extra. Each extra includes `train`.
.venv/has-%: pyproject.toml constraints.txt $(PIP)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[$*]'
	$(BIN)/python -m compileall -q core service training cli
	$(BIN)/python -c 'import nextpick.recommender, nextpick.kernels as k; k.compile_all()'
	@touch $@ .venv/has-train

# An environment of another Python is replaced.
$(PIP):
	@$(PYTHON) -V 2>&1 | grep -qF 'Python $(VERSION).' || { \
		echo 'nextpick needs Python $(VERSION): orjson has no builds for a later one.' >&2; \
		echo 'Install it, or name it, as in: make demo PYTHON=/path/to/python$(VERSION)' >&2; \
		exit 1; }
	$(PYTHON) -m venv --clear .venv
