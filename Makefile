# Each target installs what it lacks, and says so: system packages with apt, and Python ones into .venv.
#
#   make demo        build the command, and name the shape in a picture
#   make test        the C++ and Python tests
#   make lint        clang-format, clang-tidy, ruff and mypy; `make format` applies what they can fix
#   make asan        the C++ and command-line tests under ASan and UBSan, and a short pass of each fuzzer
#   make fuzz        run each fuzzer for 20 minutes, or for FUZZ_SECONDS
#   make wheel       a self-contained wheel, in dist
#   make installed   install outside the checkout, with CMake and as a wheel, and run the demo with each
#   make bare        the wheel, and the README's two commands, in bare Debian roots
#   make race        time Offramp beside its peers, for docs/performance.md
#   make check-all   what is too slow for CI: tsan, arm64, small, clang, package, compiled, random-networks, kirin,
#                    nnapi, qnn, opencl, damage, faults and huge

PYTHON ?= python3
WERROR ?= OFF
FUZZ_SECONDS ?= 1200
JOBS ?= $(shell nproc)

TOOLS = g++ cmake ninja-build ca-certificates
LIBRARIES = libfmt-dev libhwy-dev libprotozero-dev libflatbuffers-dev libxxhash-dev libcli11-dev nlohmann-json3-dev \
            libstb-dev
INSTALL = @scripts/install-packages

BIN = $(CURDIR)/.venv/bin
CONFIGURE = cmake -DOFFRAMP_WERROR=$(WERROR) --log-level=WARNING --preset
WITH_PYTHON = -DOFFRAMP_PYTHON=ON -DPython_EXECUTABLE=$(BIN)/python
WITH_PACKAGE = PYTHONPATH=$(CURDIR)/build/release/python
IN_PARALLEL = --numprocesses $(JOBS) --dist loadfile
CXX_FILES = $(shell find include src delegates cli python examples tests -name '*.cpp' -o -name '*.cc' -o -name '*.[ch]')

export CMAKE_BUILD_PARALLEL_LEVEL = $(JOBS)
export CTEST_PARALLEL_LEVEL = $(JOBS)
# The QNN delegate finds the emulator there.
export VIRTUAL_ENV = $(CURDIR)/.venv

.PHONY: demo test test-drivers lint format asan tsan arm64 clang package random-networks kirin nnapi qnn opencl check-all clean
.PHONY: fuzz damage faults huge sanitized wheel installed bare small compiled zoo race build build-packages test-packages
.NOTPARALLEL:

demo: build-packages
	$(CONFIGURE) release -DOFFRAMP_TESTS=OFF -DOFFRAMP_PYTHON=OFF
	cmake --build --preset release --target offramp_cli
	build/release/bin/offramp run examples/demo/shapes.onnx -i examples/demo/star.png --top 3 --labels examples/demo/labels.txt

test: build
	$(INSTALL) chromium ocl-icd-libopencl1 pkg-config pocl-opencl-icd
	ctest --preset release
	$(WITH_PACKAGE) $(BIN)/pytest $(IN_PARALLEL)

test-drivers: test-packages
	$(CONFIGURE) release
	cmake --build --preset release --target test_drivers
	ln -sfn release/test-drivers build/test-drivers

lint: test-packages .venv/test.installed .venv/lint.installed
	$(INSTALL) clang-tidy-22
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(CONFIGURE) release $(WITH_PYTHON)
	$(BIN)/python scripts/tidy.py build/release

format: .venv/lint.installed
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

check-all: tsan arm64 small clang package compiled random-networks kirin nnapi qnn opencl damage faults huge

# $(call test-preset,NAME[,what runs ctest])
define test-preset
$(CONFIGURE) $1
cmake --build --preset $1
$2 ctest --preset $1
endef

sanitized: build
	$(INSTALL) clang libclang-rt-dev llvm
	$(CONFIGURE) asan
	cmake --build --preset asan

# The runtime guesses the size of a plug-in's thread-local storage from its address, and LeakSanitizer may then crash.
asan fuzz: export ASAN_OPTIONS = intercept_tls_get_addr=0
asan: sanitized
	ctest --preset asan
	$(WITH_PACKAGE) $(BIN)/pytest $(IN_PARALLEL) --command build/asan/bin/offramp tests/python/test_cli_*.py
	$(WITH_PACKAGE):$(CURDIR)/bench $(BIN)/python tests/python/fuzz.py build/asan --runs 1000

fuzz: sanitized
	$(WITH_PACKAGE):$(CURDIR)/bench $(BIN)/python tests/python/fuzz.py build/asan --seconds $(FUZZ_SECONDS)

damage: build
	$(WITH_PACKAGE):$(CURDIR)/bench $(BIN)/python tests/python/damage.py 5000

faults: build
	OFFRAMP_ALLOCATIONS=1000000 $(WITH_PACKAGE) $(BIN)/pytest --capture no tests/python/test_faults.py -k allocation

huge: build
	build/release/tests/graph_tests --gtest_also_run_disabled_tests --gtest_filter='DISABLED_Huge.*'

# ThreadSanitizer cannot place its shadow memory under the wider address randomisation of newer kernels.
tsan: test-packages
	$(call test-preset,tsan,setarch -R)

arm64: test-packages
	$(INSTALL) g++-aarch64-linux-gnu qemu-user libfmt-dev:arm64 libhwy-dev:arm64 libgtest-dev:arm64
	$(call test-preset,arm64)

small: test-packages
	$(INSTALL) g++-aarch64-linux-gnu qemu-user libfmt-dev:arm64 libhwy-dev:arm64
	$(CONFIGURE) release
	cmake --build --preset release --target offramp_cli
	$(CONFIGURE) small-arm64 -DOFFRAMP_EXAMPLES=ON -DOFFRAMP_DELEGATES=all
	cmake --build --preset small-arm64 --target name_shape
	scripts/check-small build/release/bin/offramp build/small-arm64

clang: test-packages .venv/qnn.installed
	$(INSTALL) clang
	$(call test-preset,clang)

wheel: build-packages .venv/package.installed
	$(CONFIGURE) release -DOFFRAMP_TESTS=OFF $(WITH_PYTHON)
	rm -f dist/offramp-*.whl
	scripts/make-wheel $(BIN)/python build/release dist

installed: build .venv/package.installed
	$(INSTALL) git pkg-config
	scripts/check-install $(BIN)/python build/release

bare: wheel
	$(INSTALL) debootstrap git
	scripts/check-bare wheel dist/offramp-*.whl
	scripts/check-bare readme

package: build-packages .venv/package.installed
	$(INSTALL) git
	scripts/check-package $(BIN)/python

compiled: build zoo
	$(WITH_PACKAGE) $(BIN)/pytest tests/python/slow_compiled.py

random-networks: build
	$(WITH_PACKAGE):$(CURDIR)/bench $(BIN)/python tests/python/random_networks.py 1000
	$(WITH_PACKAGE):$(CURDIR)/bench $(BIN)/python tests/python/planted_faults.py build/release 100

kirin: build
	OFFRAMP_KIRIN_NETWORKS=150 $(WITH_PACKAGE) $(BIN)/pytest tests/python/test_kirin.py -k random_networks

nnapi: build
	OFFRAMP_NNAPI_NETWORKS=150 $(WITH_PACKAGE) $(BIN)/pytest tests/python/test_nnapi.py -k random_networks

qnn: build
	$(WITH_PACKAGE):$(CURDIR)/bench $(BIN)/python tests/python/random_networks.py 150 -d qnn --tolerance 0.03 --share 0.9
	$(WITH_PACKAGE) $(BIN)/python tests/python/random_ops.py qnn 25

opencl: build zoo
	$(INSTALL) ocl-icd-libopencl1 pocl-opencl-icd oclgrind
	$(WITH_PACKAGE) $(BIN)/pytest --capture no tests/python/slow_opencl.py

zoo: .venv/created
	$(BIN)/pip install --quiet uv
	$(BIN)/uv run --script bench/zoo.py

race: build zoo
	$(BIN)/pip install --quiet -r bench/requirements.txt
	$(BIN)/pip install --quiet --no-deps pnnx
	rm -rf build/race
	$(WITH_PACKAGE) $(BIN)/python bench/report.py build/race
	$(WITH_PACKAGE) $(BIN)/python bench/opening.py --rounds 5
	$(WITH_PACKAGE) $(BIN)/python bench/batches.py --rounds 5
	$(WITH_PACKAGE) $(BIN)/python bench/overhead.py
	$(WITH_PACKAGE) $(BIN)/python bench/growth.py

clean:
	rm -rf build .venv

build: test-packages .venv/test.installed .venv/qnn.installed
	$(CONFIGURE) release $(WITH_PYTHON)
	cmake --build --preset release

build-packages:
	$(INSTALL) $(TOOLS) $(LIBRARIES)

test-packages:
	$(INSTALL) $(TOOLS) $(LIBRARIES) libgtest-dev python3-dev python3-venv

# Dependency groups need pip 25.1.
.venv/created: | test-packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	@touch $@

# Qualcomm's HTP compiler and emulator. Only the wheel's libraries are used, so it needs none of its dependencies.
.venv/qnn.installed: pyproject.toml .venv/created
ifeq ($(shell uname -m),x86_64)
	@echo "Installing into .venv: the 'qnn' group of pyproject.toml"
	$(BIN)/pip install --quiet --no-deps --group qnn
endif
	@touch $@

.venv/%.installed: pyproject.toml .venv/created
	@echo "Installing into .venv: the '$*' group of pyproject.toml"
	$(BIN)/pip install --quiet --group $*
	@touch $@
