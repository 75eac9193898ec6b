VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
# Not on the PATH, so that installing uv changes nothing outside the checkout.
UV_ENVIRONMENT := .venv-uv
UV := $(or $(shell command -v uv),$(UV_ENVIRONMENT)/bin/uv)
CHECK_VERSION := -c 'import platform, sys; sys.exit(not platform.python_version().startswith("$(VERSION)."))' 2>/dev/null

.PHONY: setup neural demo test lint pins

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml .python-version
	@if $(BIN)/python $(CHECK_VERSION) && test -x $(BIN)/pip; then :; \
	elif $(PYTHON) $(CHECK_VERSION) && $(PYTHON) -m venv --clear .venv; then :; \
	else \
		echo "No working $(PYTHON) on the PATH: getting Python $(VERSION) through uv."; \
		$(MAKE) --no-print-directory $(UV) && rm -rf .venv && $(UV) venv --quiet --seed --python $(VERSION) .venv; \
	fi
	$(BIN)/python -m pip install --quiet -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@

$(UV_ENVIRONMENT)/bin/uv:
	python3 -m venv $(UV_ENVIRONMENT)
	$(UV_ENVIRONMENT)/bin/python -m pip install --quiet uv

neural: setup
	$(BIN)/python -m pip install --quiet --constraint requirements.txt -e '.[neural]'

demo: setup
	$(BIN)/tradingagents demo

# Tests start many processes, which need bytecode even where PYTHONDONTWRITEBYTECODE is set. Workers fill the
# cores, so numeric libraries get one thread.
test: setup
	$(BIN)/python -m compileall -q tradingagents cli
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal

lint: neural
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version $(VERSION) --extra dev --extra scale \
		--no-header --no-annotate pyproject.toml -o requirements.txt
