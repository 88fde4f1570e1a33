PYTHON ?= python3
# In a conda environment that has everything, run `make book BIN=$CONDA_PREFIX/bin` to skip .venv.
BIN ?= $(CURDIR)/.venv/bin
OURS = $(findstring .venv,$(BIN))
READY = $(if $(OURS),.venv/ready)
INSTALL = .venv/bin/pip install --quiet --constraint constraints.txt
# Notebooks run in whichever Python comes first on the path.
export PATH := $(BIN):$(PATH)
# The package's tests get half of the cores, since more processes would only compile the same kernels at once.
WORKERS ?= $(shell "$(BIN)/python" -c 'import joblib; print(joblib.cpu_count())')
HALF = $$(( ($(WORKERS) + 1) / 2 ))
PYTEST = OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1 "$(BIN)/pytest" -q --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

.PHONY: book test test-package test-chapters lint browser outputs sabotage bench scoreboard targets

book: $(if $(OURS),.venv/for-book) ## Run every chapter, and build the site in _build/html.
	"$(BIN)/jupyter-book" build . --all --warningiserror --keep-going

# The two halves compile different code, so they lose nothing by running side by side.
test: $(if $(OURS),.venv/for-tests)
	$(MAKE) --jobs=2 --keep-going test-package test-chapters

test-package: $(if $(OURS),.venv/for-tests) ## Test the package, with every array index checked.
	NUMBA_BOUNDSCHECK=1 $(PACKAGE_ENV) $(PYTEST) -n $(HALF) tests

test-chapters: $(if $(OURS),.venv/for-tests) ## Run every chapter, and compare its output with what is stored.
	$(PYTEST) -n $(WORKERS) --nbval --nbval-current-env $$("$(BIN)/python" scripts/chapters.py)

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

browser: $(READY) ## Open each page in Chromium or Chrome, on the built site and in JupyterLab, and the reports.
	"$(BIN)/pytest" scripts/check_site.py scripts/check_jupyter.py scripts/check_report.py

outputs: $(READY) ## Refresh the outputs that are committed with the notebooks.
	"$(BIN)/python" scripts/refresh_outputs.py $(CHAPTERS)

sabotage: $(READY) ## Break the science in several ways, and see a chapter fail each time.
	"$(BIN)/pytest" scripts/check_sabotage.py

bench: .venv/peers ## Time goei beside other libraries.
	.venv/bin/python benchmarks/speed.py

scoreboard: $(READY) ## Score CoreLearner on every family of tasks, against release 0.3.0.
	OMP_NUM_THREADS=1 "$(BIN)/python" benchmarks/scoreboard.py $(OPTIONS)

targets: .venv/peers ## Measure CoreLearner and fit on what is too slow for the book.
	.venv/bin/python benchmarks/targets.py
	.venv/bin/python benchmarks/logs.py

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "goei needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

# A first wait is shorter if it installs only what it needs, and compiles to bytecode only what it imports.
unexport PYTHONDONTWRITEBYTECODE

.venv/for-book: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --no-compile --editable ".[book]"
	touch $@

.venv/for-tests: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --no-compile --editable ".[test,cluster]"
	touch $@

.venv/ready: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) --editable ".[book,test,cluster,dev]"
	touch $@ .venv/for-book .venv/for-tests

.venv/peers: .venv/ready
	$(INSTALL) --editable ".[bench]"
	$(INSTALL) --no-deps statisticalrl-learners==2.2507
	touch $@
