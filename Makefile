# A thin layer over Meson. `make help` lists the targets.

PREFIX ?= /usr/local
PYTHON = /usr/bin/python3
PYTEST = $(PYTHON) -m pytest --numprocesses=auto --durations=10
PACKAGES = scripts/install-packages

# For graft, not the programs that it traces.
SANITIZE = -Db_sanitize=address,undefined -Doptimization=1
FUZZ = -Db_lundef=false -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'
FUZZ_SECONDS ?= 600
export GRAFT_TOOLCHAINS ?= $(CURDIR)/build-toolchains
SANITIZE_THREADS = -Db_sanitize=thread -Doptimization=1
# Older TSan runtimes crash if the kernel randomizes more than 28 bits of an address.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: all demo test test-sanitized test-threads stress values-table test-hosts fuzz lint format bench \
	sanitizer-builds install uninstall deb clean help

all: build/build.ninja ## Build build/graft
	ninja -C build

build/build.ninja:
	@$(PACKAGES) --check build
	meson setup build

build-sanitized/build.ninja:
	meson setup build-sanitized $(SANITIZE)

build-threads/build.ninja:
	$(FIXED_ADDRESSES) meson setup build-threads $(SANITIZE_THREADS)

build-fuzz/build.ninja:
	CC=clang meson setup build-fuzz $(SANITIZE) $(FUZZ)

demo: ## Install what is missing, build, and trace a real program
	@$(PACKAGES) build demo
	@$(MAKE) --no-print-directory all
	@scripts/demo build/graft

test: ## Install what is missing, build, and run the tests; ARGS go to pytest
	@$(PACKAGES) build test
	@# The build may have been set up before cmocka was installed.
	@! grep -qs 'cmocka is missing' build/meson-info/intro-tests.json || meson setup --reconfigure build
	@$(MAKE) --no-print-directory all
	meson test -C build --print-errorlogs
	$(PYTEST) $(ARGS)

sanitizer-builds: build-sanitized/build.ninja build-threads/build.ninja
	ninja -C build-sanitized
	$(FIXED_ADDRESSES) ninja -C build-threads graft

test-sanitized: export ASAN_OPTIONS = verify_asan_link_order=0
test-sanitized: export UBSAN_OPTIONS = halt_on_error=1:print_stacktrace=1
test-sanitized: ## The tests, with graft built under ASan and UBSan
	@$(PACKAGES) build test
	@$(MAKE) --no-print-directory build-sanitized/build.ninja
	ninja -C build-sanitized
	meson test -C build-sanitized --print-errorlogs
	GRAFT=build-sanitized/graft $(PYTEST) -m "not stress and not unsanitized" $(ARGS)

test-threads: ## The tests of sessions, with graft built under ThreadSanitizer
	@$(PACKAGES) build test
	@$(MAKE) --no-print-directory build-threads/build.ninja
	$(FIXED_ADDRESSES) ninja -C build-threads graft
	GRAFT=build-threads/graft $(FIXED_ADDRESSES) $(PYTEST) -m "threads and not stress" $(ARGS)

stress: ## The long runs
	@$(PACKAGES) build test stress
	@scripts/install-toolchains $(GRAFT_TOOLCHAINS)
	@$(MAKE) --no-print-directory all
	$(PYTEST) -m stress $(ARGS)

values-table: ## Print the table of docs/values.md
	@$(PACKAGES) build test stress
	@scripts/install-toolchains $(GRAFT_TOOLCHAINS)
	@$(MAKE) --no-print-directory all
	PYTHONPATH=tests/e2e $(PYTHON) -m random_signatures $(ARGS)

test-hosts: ## Trace in QEMU guests with other kernels and settings
	@$(PACKAGES) build hosts
	@$(MAKE) --no-print-directory all
	$(PYTHON) -m pytest tests/hosts $(ARGS)

fuzz: ## Fuzz each parser, or those in FUZZ_TARGETS, for FUZZ_SECONDS (600)
	@$(PACKAGES) build fuzz
	@$(MAKE) --no-print-directory build-fuzz/build.ninja
	scripts/fuzz build-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint: ## clang-format, clang-tidy, flake8, shellcheck, and the order of the folders
	@$(PACKAGES) build test lint
	@$(MAKE) --no-print-directory all
	scripts/lint

format: ## Lay out the C and C++ files
	scripts/lint --format

bench: ## Measure graft beside its peers; ARGS=--help says how to choose workloads
	@$(PACKAGES) build bench
	@$(MAKE) --no-print-directory all
	$(PYTHON) -m bench $(ARGS)

install: build/build.ninja ## Install under DESTDIR and PREFIX (/usr/local)
	meson configure build --prefix='$(PREFIX)'
	DESTDIR='$(DESTDIR)' meson install -C build

uninstall: ## Remove what the last `make install` put in place
	ninja -C build uninstall

deb: ## Make a Debian package in build/
	@$(PACKAGES) build deb
	scripts/build-deb build

clean: ## Remove what was built
	rm -rf build build-sanitized build-threads build-fuzz

help: ## This list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16
