# Every target sets up what it needs, given Python 3.11 or newer and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
# Many tests wait on leases and controllers, so this suits even two cores.
WORKERS ?= 3
READY := $(VENV)/.installed

# Trust the certificates that the system trusts, as pip does.
export UV_SYSTEM_CERTS ?= true
# Tests start hundreds of Python processes, which would each compile everything again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test chaos oracle lint format bench lock setup nats-server chromium promtool mmdebstrap manifests clean

demo: setup
	@$(BIN)/moorage demo

test: setup chromium promtool mmdebstrap
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(ARGS)

chaos: setup mmdebstrap
	$(BIN)/pytest tests/e2e/test_faults.py -m "" --verbose $(ARGS)
	$(BIN)/pytest tests/deploy -m chaos --verbose

# 250 pods for each seed.
SEEDS ?= 0:200
oracle: $(READY)
	ORACLE_SEEDS=$(SEEDS) $(BIN)/pytest tests/oracle/test_against_kube_scheduler.py $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .

bench: setup
	@$(BIN)/python -m tests.benchmarks $(ARGS)

lock: | $(UV)
	$(UV) pip compile pyproject.toml --universal --python-version 3.11 --no-header --quiet -o requirements.lock $(ARGS)
	$(UV) pip compile pyproject.toml --universal --python-version 3.11 --no-header --quiet --extra dev \
		--constraint requirements.lock --no-annotate -o requirements-dev.lock $(ARGS)

setup: $(READY) nats-server

nats-server:
	@sh scripts/install.sh nats-server nats-server https://github.com/nats-io/nats-server/releases

mmdebstrap:
	@sh scripts/install.sh mmdebstrap mmdebstrap https://gitlab.mister-muffin.de/josch/mmdebstrap

manifests: $(READY)
	$(BIN)/python -m tests.deploy.kubectl_manifests

promtool: $(READY)
	@sh scripts/unpack-promtool.sh $(BIN)

chromium:
	@sh scripts/install.sh chromium "--cask google-chrome" https://www.chromium.org/getting-involved/download-chromium \
		chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"

$(READY): pyproject.toml requirements-dev.lock | $(UV)
	$(UV) pip install --quiet --python $(VENV) --compile-bytecode --requirement requirements-dev.lock --editable .
	@touch $@

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Moorage needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

clean:
	rm -rf $(VENV) build dist *.egg-info .*_cache .hypothesis
