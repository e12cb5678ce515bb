PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test simulate chaos drills interop lint bench fuzz api-fuzz docs manifests schemas install-check

demo: .venv/product
	$(BIN)/makoflow demo

test: .venv/dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# Plays markets with faults on the in-memory twin, for SECONDS or for a number of SEEDS from FIRST on.
# SEED replays one.
simulate: .venv/dev
	$(BIN)/python -m tests.simulation --first $(or $(SEED),$(FIRST),1) \
		$(if $(SEED)$(SEEDS),--seeds $(or $(SEEDS),1),--seconds $(or $(SECONDS),60))

# Faults on three brokers under load, for less than ten minutes. See OPTIONS=--help.
chaos: .venv/dev
	$(BIN)/python -m tests.chaos $(OPTIONS)

# Deploys, upgrades and restores for real, some of it under load. ONLY names one, such as ONLY=backup.
# `make test` does not collect these files.
drills: .venv/dev .venv/k8s
	MAKOFLOW_TEST_K8S_BIN=$(CURDIR)/.venv/k8s/bin $(BIN)/pytest --verbose tests/drills/$(or $(ONLY),*)_drill.py

# Without micromamba, the drills look for these in PATH, and skip what they cannot run.
.venv/k8s: | .venv/product
	! command -v micromamba >/dev/null || micromamba create --quiet --yes --prefix $@ --channel conda-forge \
		kubernetes-server kubernetes-client etcd prometheus

# Exchanges AS4 messages with phase4, which takes a JDK and Maven. `make test` does not collect the file.
interop: .venv/dev
	$(BIN)/pytest --verbose tests/interop/with_phase4.py

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY names some of the benchmarks, such as ONLY=billing.
# For a part of `engines`, see `.venv/bin/python -m benchmarks.engines --help`.
bench: .venv/dev .venv/quix/ready
	$(BIN)/python -m benchmarks $(ONLY)

# The peer pins other versions of our libraries.
.venv/quix/ready: | .venv/product
	$(PYTHON) -m venv .venv/quix
	.venv/quix/bin/python -m pip install --quiet --disable-pip-version-check quixstreams==3.28.2 fastavro
	touch $@

# Fuzzes the reader, the validator, the view and the JSON tree, and then AS4's MIME and SOAP handling,
# each for FUZZ_SECONDS. A failing input is kept in .venv/fuzz.
FUZZ_SECONDS ?= 300
fuzz: .venv/dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'atheris>=3,<4'
	$(BIN)/python -m tests.fuzz .venv/fuzz -max_total_time=$(FUZZ_SECONDS)
	$(BIN)/python -m tests.as4.fuzz .venv/fuzz/as4 -max_total_time=$(FUZZ_SECONDS)

# Runs schemathesis against every operation of /openapi.json once, and then on until FUZZ_SECONDS have passed.
# SEED repeats a run.
api-fuzz: .venv/dev
	$(BIN)/python -m tests.api.fuzz $(FUZZ_SECONDS) $(SEED)

# Generates the page of all processes.
docs: .venv/product
	$(BIN)/makoflow workflows --markdown > .venv/processes.md
	mv .venv/processes.md docs/processes.md

manifests: .venv/dev
	$(BIN)/python deploy/k8s/generate.py

# Appends changed record types to the committed schema history.
schemas: .venv/dev
	$(BIN)/python -m tests.record_schemas

# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the demo.
install-check: .venv/dev
	PYTHON=$(PYTHON) bash tests/install_check.sh

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/dev: .venv/product
	$(INSTALL) '.[dev]'
	touch $@
