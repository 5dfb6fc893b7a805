PYTHON ?= python3
DIR ?= .
# One more than there are cores, since tests also wait.
WORKERS ?= $(shell echo $$(($$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) + 1)))
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
VSCODE := editor_extensions/vscode
# Without npm, the tests that need these are skipped.
NODE_PROJECTS := $(if $(shell command -v npm),tests/node $(VSCODE))

.PHONY: run test lint setup schema reference vsix

run: $(VENV)/.installed
	@$(BIN)/a3s code --workspace "$(DIR)" $(ARGS)

test: setup
	$(BIN)/python -m pytest -q -n $(WORKERS) --dist loadgroup $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(NODE_PROJECTS),npm run --silent --prefix $(VSCODE) lint,@echo 'Without npm, $(VSCODE) is not checked.')
	$(if $(NODE_PROJECTS),tests/node/node_modules/.bin/stylua --check editor_extensions/neovim)

vsix: $(VSCODE)/node_modules/.installed
	@mkdir -p dist
	npm run --silent --prefix $(VSCODE) package -- --out "$(CURDIR)/dist/a3s.vsix"

schema: $(VENV)/.installed
	$(BIN)/python -m a3s_acp.schema > acp/schema/extensions.json

reference: $(VENV)/.installed
	$(BIN)/python -P tests/support/references.py

setup: $(VENV)/.installed-dev $(NODE_PROJECTS:%=%/node_modules/.installed)

%/node_modules/.installed: %/package.json
	npm install --prefix $* --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("a3s needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) -e '.[dev]'
	@touch $@
