PYTHON ?= python3
BIN := .venv/bin
EXTRAS ?= dev
INSTALLED := .venv/.installed-$(EXTRAS)

.PHONY: install demo test lint bench gpu-check

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q askdx engine models
	touch $@

# With --resume, a second `make demo` keeps the first one's model.
demo: install
	$(BIN)/python train.py consult --data demo --out runs/demo --resume
	$(BIN)/python evaluate.py runs/demo --plots runs/demo/plots
	$(BIN)/askdx ask runs/demo --top 5 --disease "common cold" --symptom fever
	printf '%s\n' "My head is pounding and I feel sick, but no fever" yes no | $(BIN)/askdx consult runs/demo
	@echo "Your turn: $(BIN)/askdx consult runs/demo, or $(BIN)/askdx serve runs/demo"

test: install
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where those two variables are set, they can halve NumPy's speed.
bench: install
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(PARTS)

# With the host's own packages, and no network. EMULATED=1 runs it on the CPU.
REPORT ?= runs/gpu-check.md
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check --report $(REPORT) $(if $(EMULATED),--emulated)
