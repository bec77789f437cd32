# The first Python that every dependency has wheels for. On a newer one, pip would have to compile some.
FITS := 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; \
	do $$p -c $(FITS) 2>/dev/null && break; p=python3; done; echo $$p)
VENV ?= .venv
BIN := "$(abspath $(VENV))/bin"
PINS := $(wildcard constraints.txt)
INSTALL := $(BIN)/python -m pip install --quiet $(PINS:%=--constraint %)
# Strict mode links each source file into build/ in the installed layout, which editors and mypy can follow.
EDITABLE := --config-settings editable_mode=strict --editable
SOURCE_LIST := build/source-files
ADVICE := "Use Python 3.11 to 3.14, as in: make demo PYTHON=python3.14"

# Every worker that the tests start would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo crawl test servers lint types bench FORCE

demo: $(VENV)/installed
	$(BIN)/campus demo

# The URL goes through the environment, so that the shell never reads it as code.
crawl: export SEED = $(value URL)
crawl: $(VENV)/installed
	@test -n "$$SEED" || { echo "Name your site: make crawl URL=https://www.example.edu/" >&2; exit 2; }
	$(BIN)/campus seeds add "$$SEED"
	$(BIN)/scrapy crawl campus
	$(BIN)/campus stats
	$(BIN)/campus findings

test:
	$(MAKE) --jobs 2 --no-print-directory lint servers
	$(BIN)/pytest --numprocesses 5 --dist worksteal

servers:
	tests/install-servers

lint: $(VENV)/installed-test types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: $(VENV)/installed-test
	$(BIN)/mypy --package campuscrawl
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.crawl

# Rewritten only when a source file is added, moved or deleted, which requires new links.
$(SOURCE_LIST): FORCE
	@mkdir -p $(@D)
	@find crawler spiders middlewares pipelines \( -name __pycache__ -o -name '.*' \) -prune -o -type f -print \
		| LC_ALL=C sort > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(VENV)/installed: pyproject.toml $(PINS) $(SOURCE_LIST)
	@# An environment whose first install failed must not tie the next try to the same Python.
	@if test -f $(VENV)/unfinished; then rm -r $(VENV); fi
	test -d $(VENV) || { $(PYTHON) -m venv $(VENV); made=$$?; touch $(VENV)/unfinished; exit $$made; }
	@echo "Installing into $(VENV); the first time takes a minute or two."
	@$(INSTALL) $(if $(filter-out $(SOURCE_LIST),$?),,--no-deps) $(EDITABLE) . \
		|| { $(BIN)/python -c $(FITS) || echo $(ADVICE) >&2; exit 1; }
	@rm -f $(VENV)/unfinished
	$(BIN)/python -m compileall -q build/__editable__.*
	@touch $@

$(VENV)/installed-test: pyproject.toml $(PINS) | $(VENV)/installed
	$(INSTALL) $(EDITABLE) '.[test]'
	@touch $@
