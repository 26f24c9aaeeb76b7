PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
FLOORS ?= .venv-floors
VLLM ?= .venv-vllm

.PHONY: demo install install-vllm test test-models test-stack test-vllm test-install test-chaos test-cluster test-floors home-fixture reference bench lint format check-machine

demo: check-machine
	@$(MAKE) --no-print-directory install
	@$(BIN)/python scripts/demo.py

install: $(INSTALLED)

# More workers than two cores, since the tests wait for a third of their time.
test: lint
	$(BIN)/pytest --numprocesses 4 --dist loadgroup

test-models: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "real_models and not (stack or cluster)"

test-stack: install
	AUDITION_TEST_STACK_SAMPLE=$(SAMPLE) AUDITION_TEST_STACK_SEED=$(SEED) $(BIN)/pytest -m stack

test-vllm: install install-vllm
	AUDITION_TEST_VLLM=$(abspath $(VLLM)) $(BIN)/pytest -m vllm

install-vllm: $(VLLM)/.installed

test-install: install
	$(BIN)/pytest -m install tests/install

test-chaos: install
	AUDITION_TEST_CHAOS_SAMPLE=$(SAMPLE) AUDITION_TEST_CHAOS_SEED=$(SEED) \
		$(BIN)/pytest -m chaos --capture=no tests/chaos

test-cluster: install
	AUDITION_TEST_CLUSTER_SAMPLE=$(SAMPLE) AUDITION_TEST_CLUSTER_SEED=$(SEED) \
		$(BIN)/pytest -m cluster

# uv, since pip takes many minutes to find versions of the rest that agree with old ones.
test-floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/pip install --quiet uv
	$(PYTHON) scripts/floors.py airflow models dev > $(FLOORS)/floors.txt
	$(FLOORS)/bin/uv pip install --python $(FLOORS) --requirement $(FLOORS)/floors.txt --editable .
	$(FLOORS)/bin/pytest $(ONLY) \
		-m "not (stack or real_models or install or chaos or vllm or cluster or pinned)"

home-fixture: install
	$(BIN)/python -m tests.homes.write

reference: install
	$(BIN)/python -m scripts.reference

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
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

# A venv of its own: vLLM is no dependency of Audition, and wants other versions of some.
$(VLLM)/.installed: tests/real_vllm/requirements.txt tests/real_vllm/wheel.txt
	$(PYTHON) -m venv --clear $(VLLM)
	$(VLLM)/bin/pip install --quiet --no-compile --no-deps --requirement tests/real_vllm/requirements.txt
	$(VLLM)/bin/pip install --quiet --no-compile --no-deps --require-hashes --requirement tests/real_vllm/wheel.txt
	@touch $@
