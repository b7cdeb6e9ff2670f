PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
MEMBERS := core analysis cli $(patsubst %/pyproject.toml,%,$(wildcard plugins/*/pyproject.toml adapters/*/pyproject.toml))
PROJECTS := pyproject.toml constraints.txt $(MEMBERS:%=%/pyproject.toml)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraints constraints.txt $(MEMBERS:%=--editable %)
STACKS := $(patsubst tests/stacks/requirements/%.txt,$(VENV)/stacks/%/.installed,$(wildcard tests/stacks/requirements/*.txt))

# Runs a command in a network namespace that has only loopback, so that no library can call home. Linux only.
on_loopback = unshare --map-root-user --net sh -c 'PATH="$$PATH:/usr/sbin" ip link set lo up && $(1)'

# Makes the environment that the target is in, with our packages and the requirements in the first prerequisite.
define environment_with_members
	$(UV) venv --quiet --clear --no-project --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python $(MEMBERS:%=--editable %) --requirements $<
	touch $@
endef

.PHONY: lowest bench bench-adapters backends stacks leaks firefox advice false-alarms demo test lint env dist pins clean

demo: $(VENV)/.members
	$(BIN)/turntrace run examples/coding_agent.py

test: env
	$(BIN)/pytest -n 2 $(ARGS)

# Sends turns to a real Phoenix, and through a real collector, rotel.
backends: env $(VENV)/phoenix/.installed $(VENV)/rotel/.installed
	PHOENIX=$(VENV)/phoenix/bin/phoenix ROTEL_ENVIRONMENT=$(VENV)/rotel \
		$(call on_loopback,$(BIN)/pytest tests/backends/phoenix_trial.py tests/backends/rotel_trial.py $(ARGS))

# One scenario on every stack of docs/stacks.md.
stacks: env $(STACKS)
	$(call on_loopback,$(BIN)/python -m tests.stacks.trial $(ARGS))

# Looks for planted text in all that real libraries' spans and errors lead us to write or send.
leaks: env $(VENV)/leaks/.installed
	LIBRARIES_PYTHON=$(VENV)/leaks/bin/python $(call on_loopback,$(BIN)/pytest tests/privacy/libraries_trial.py $(ARGS))

# The report's tests in Firefox, which an older Playwright drives over WebDriver BiDi.
firefox: env
	$(UV) pip install --quiet --python $(BIN)/python --target $(VENV)/playwright --requirements tests/report/requirements.txt
	FIREFOX=firefox-esr PYTHONPATH=$(VENV)/playwright $(call on_loopback,$(BIN)/pytest tests/report $(ARGS))

bench: env $(VENV)/instrumentors/.installed
	for name in spans stalls peers reading across report startup; do $(BIN)/python -m benchmarks.$$name || exit 1; done
	$(VENV)/instrumentors/bin/python -m benchmarks.adapters

# Checks each kind of advice against the saving that its fix really brings.
advice: env
	$(BIN)/python -m benchmarks.advice

# How often `diff` calls noise a change, and how often it finds a real one.
false-alarms: env
	$(BIN)/python -m benchmarks.false_alarms

bench-adapters: $(VENV)/instrumentors/.installed
	$(<D)/bin/python -m benchmarks.adapters $(ARGS)

# The tests again, with the lowest version of everything that the packages declare.
lowest: | $(UV)
	$(UV) venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(UV) pip install --quiet --python .venv-lowest --resolution lowest-direct $(MEMBERS:%=--editable %) --group test
	.venv-lowest/bin/pytest -n 2 --ignore tests/adapters --ignore tests/test_install.py $(ARGS)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy $(MEMBERS:%=%/src)
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32 $(MEMBERS:%=%/src)
	npx --yes --package typescript@7.1.2 tsc --project cli/src/turntrace_cli/reports/page

env: $(VENV)/.dev

dist: $(UV)
	rm -rf dist
	for project in . $(MEMBERS); do PIN_MEMBERS=1 $(UV) build --quiet --wheel --out-dir dist $$project || exit 1; done

# Moves constraints.txt on to the newest versions.
pins: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.15 --no-header --no-annotate \
		--group dev --group instrumentors --group build $(MEMBERS:%=%/pyproject.toml) | grep -v -e '^-e' -e turntrace > constraints.txt

clean:
	rm -rf $(VENV) dist

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

$(VENV)/.members: $(PROJECTS) | $(UV)
	$(INSTALL) --compile-bytecode
	touch $@

$(VENV)/.dev: $(PROJECTS) | $(UV)
	$(INSTALL) --group dev
	touch $@ $(VENV)/.members

$(VENV)/phoenix/.installed: tests/backends/requirements.txt | $(UV)
	$(UV) venv --quiet --clear --no-project --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python --requirements $<
	touch $@

# We use only rotel's binary, but that is linked to the library of Python 3.13. The variable lets pyenv's shim find one.
$(VENV)/rotel/.installed: tests/backends/rotel.txt | $(UV)
	PYENV_VERSION=3.13 $(UV) venv --quiet --clear --no-project --python 3.13 $(@D)
	$(UV) pip install --quiet --no-config --python $(@D)/bin/python --requirements $<
	touch $@

$(VENV)/instrumentors/.installed: $(PROJECTS) | $(UV)
	$(UV) venv --quiet --clear --no-project --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python --constraints constraints.txt $(MEMBERS:%=--editable %) --group instrumentors
	touch $@

$(VENV)/stacks/%/.installed: tests/stacks/requirements/%.txt $(PROJECTS) | $(UV)
	$(environment_with_members)

$(VENV)/leaks/.installed: tests/privacy/requirements.txt $(PROJECTS) | $(UV)
	$(environment_with_members)
