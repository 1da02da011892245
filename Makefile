PYTHON ?= python3
BIN := .venv/bin
TOOLS := .tools/conda/bin

.PHONY: install dev tools run demo test test-live test-faults lint protos check-protos lock

install: .venv/.server
dev: .venv/.dev
tools: $(TOOLS)/.done

run: install
	@$(BIN)/turnkeep-server all

demo: install
	@$(BIN)/python -m examples.demo $(if $(MODEL),--model "$(MODEL)")

test: dev tools
	$(BIN)/pytest -n 3 --dist worksteal

test-live: dev
	$(if $(MODEL),TURNKEEP_MODEL="$(MODEL)") $(BIN)/pytest -m live -s

test-faults: dev tools
	$(BIN)/pytest -m long

lint: dev tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(TOOLS)/buf lint
	$(TOOLS)/buf format --diff --exit-code

protos: dev .tools/protoc/.done
	scripts/generate_stubs.sh clients/python

check-protos: dev .tools/protoc/.done
	rm -rf .tools/stubs && mkdir -p .tools/stubs
	scripts/generate_stubs.sh .tools/stubs
	diff -r -x __pycache__ -x __init__.py .tools/stubs/turnkeep/v1 clients/python/turnkeep/v1

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

lock:
	$(COMPILE) --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) --extra server -c requirements/dev.txt -o requirements/server.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Turnkeep needs Python 3.11 or newer: name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.server .venv/.dev: .venv/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	@echo "Installing the packages in $< into .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps -r $< -e .
	@touch $@

$(TOOLS)/.done: scripts/install_tools.py | .venv/.dev
	$(BIN)/python scripts/install_tools.py .tools/conda "redis-server>=8" grpcurl buf docker-compose
	@touch $@

.tools/protoc/.done: | .venv/.dev
	$(BIN)/python -m venv .tools/protoc
	.tools/protoc/bin/python -m pip install --quiet --disable-pip-version-check grpcio-tools==1.71.2
	@touch $@
