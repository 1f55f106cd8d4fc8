# Each target installs what it needs into .venv, from the pinned versions in requirements/.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS := dask test bench
UV := $(BIN)/uv pip
# The tests start hundreds of processes, and each would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test lint format bench lock
.PRECIOUS: $(VENV)/.%-installed .venv-%/.installed

serve: $(VENV)/.service-installed
	$(BIN)/ridged serve $(ARGS)

# A file's tests share servers, so they stay together. Two workers fill two cores without BLAS's threads.
test: lint .venv-clients/.installed .venv-generators/.npm-installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)/.test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

format: $(VENV)/.test-installed
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(VENV)/.bench-installed
	$(BIN)/python -m benchmarks $(ARGS)

# ARGS=--upgrade moves every pin; without it only changed requirements move.
LOCK := $(UV) compile pyproject.toml --quiet --universal --python-version $(PYTHON_VERSION) \
	--no-header --no-annotate $(ARGS)
lock: | $(BIN)/uv
	$(LOCK) --output-file requirements/service.txt
	for extra in $(EXTRAS); do \
		$(LOCK) --extra $$extra --constraints requirements/service.txt \
			--output-file requirements/$$extra.txt || exit; \
	done

$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null || { echo "ridged needs Python $(PYTHON_VERSION): install it, or set PYTHON"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service-installed: requirements/service.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $< --editable .
	touch $@

# The tests and benchmarks need several times as much, which uv installs far sooner than pip.
$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements/test.txt uv

$(VENV)/.%-installed: requirements/%.txt pyproject.toml | $(BIN)/uv
	$(UV) install --quiet --python $(VENV) --requirement $< --editable .
	touch $@

# Other projects' clients and servers pin versions that conflict with ours, so they live apart.
.venv-%/.installed: requirements/%.txt | $(BIN)/uv
	$(PYTHON) -m venv --without-pip $(@D)
	$(UV) install --quiet --python $(@D) --requirement $<
	touch $@

# Without npm, the test of the TypeScript generator skips.
.venv-generators/.npm-installed: requirements/generators.npm .venv-generators/.installed
	if command -v npm >/dev/null; then \
		npm install --silent --prefix $(@D) --no-save --no-package-lock $$(cat $<) && touch $@; \
	fi
