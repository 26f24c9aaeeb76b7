PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo install test test-install test-chaos test-cluster home-fixture bench lint format check-machine

demo: check-machine
	@$(MAKE) --no-print-directory install
	@$(BIN)/python scripts/demo.py

install: $(INSTALLED)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

test-install: install
	$(BIN)/pytest -m install tests/install

test-chaos: install
	AUDITION_TEST_CHAOS_SAMPLE=$(SAMPLE) AUDITION_TEST_CHAOS_SEED=$(SEED) \
		$(BIN)/pytest -m chaos --capture=no tests/chaos

test-cluster: install
	$(BIN)/pytest -m cluster

home-fixture: install
	$(BIN)/python -m tests.homes.write

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

check-machine:
	@$(PYTHON) scripts/check_machine.py --demo

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) scripts/check_machine.py
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@
