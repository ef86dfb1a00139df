BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
# uv provides the interpreter. Where uv is not installed, any python3 installs it into .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)
COMPILE := $(UV) pip compile --quiet --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate pyproject.toml

.PHONY: run test bench lock

run: .venv/run.stamp
	@exec $(BIN)/toolsolve serve --demo $(ARGS)

test: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

bench: .venv/dev.stamp
	$(BIN)/python -m bench.speed $(ARGS)

lock: | $(UV)
	$(COMPILE) --extra dev --output-file requirements-dev.lock $(ARGS)
	$(COMPILE) --extra otel --constraint requirements-dev.lock --output-file requirements.lock $(ARGS)

# python3 runs outside the checkout, where .python-version cannot make pyenv reject it.
.uv/bin/uv:
	@mkdir -p .uv
	@{ (cd / && python3 -m venv "$(CURDIR)/.uv") && .uv/bin/pip install uv; } >.uv/install.log 2>&1 \
		|| { echo "Install uv (https://docs.astral.sh/uv/): python3 could not, see .uv/install.log." >&2; exit 1; }

.venv/python.stamp: .python-version | $(UV)
	@$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv 2>/dev/null \
		|| { echo "Install Python $(PYTHON_VERSION): uv could neither find nor download it." >&2; exit 1; }
	@touch $@

.venv/run.stamp: requirements.lock
.venv/dev.stamp: requirements-dev.lock
.venv/run.stamp .venv/dev.stamp: pyproject.toml .venv/python.stamp | $(UV)
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --requirement $(filter %.lock,$^) --editable .
	@touch $@
