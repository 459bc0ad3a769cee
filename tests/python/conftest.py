import gc
import json
import os
import signal
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
from drivers import Driver, reset_all
from faulty import Faulty
from small_models import REPOSITORY

import offramp


def pytest_addoption(parser):
    parser.addoption("--command", type=Path, help="the offramp command to test; by default, the package's own")


def pytest_configure():
    # A shell's background job starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Command:
    """The offramp command, run in a folder of the test's own."""

    path: Path
    folder: Path

    def run(self, *arguments, **options):
        arguments = [self.path, *map(str, arguments)]
        return subprocess.run(arguments, capture_output=True, cwd=self.folder, encoding="utf-8", timeout=300, **options)

    def text(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, *arguments, **options):
        return json.loads(self.text(*arguments, "--json", **options))

    def error(self, *arguments, status=1):
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (status, "")
        assert result.stderr.startswith("offramp: ")  # a sanitizer also exits with 1
        return result.stderr


@pytest.fixture
def cli(request, tmp_path):
    built = Path(offramp.__file__).parents[2] / "bin/offramp"
    default = built if built.exists() else Path(sysconfig.get_path("scripts")) / "offramp"
    return Command((request.config.getoption("--command") or default).resolve(), tmp_path)


@pytest.fixture(scope="session")
def find_driver(request):
    """Finds a test driver by name, in the build under test. Under --command, only that command can load it."""
    command = request.config.getoption("--command")
    build = command.resolve().parents[1] if command else Path(offramp.__file__).parents[2]

    def find(name):
        for folder in (build, REPOSITORY / "build"):
            if (path := folder / f"test-drivers/{name}.so").exists():
                return Driver(path)
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name}.so is absent: run `make test-drivers`")

    return find


@pytest.fixture(autouse=True)
def fresh_drivers():
    yield
    reset_all()


@pytest.fixture
def faulty(find_driver):
    """The plug-in that tests the host. Afterwards it must have no complaint, and hold nothing more."""
    driver = Faulty(find_driver("faulty").path)
    driver.reset()
    before = driver.report().live.total()
    yield driver
    assert driver.report().complaints == []
    if driver.report().live.total() > before:
        gc.collect()
    assert driver.report().live.total() <= before


@pytest.fixture
def warnings(capfd):
    """Gives the warnings since it was last called."""
    return lambda: [line for line in capfd.readouterr().err.splitlines() if line.startswith("offramp")]


@pytest.fixture(scope="session")
def corpus():
    """Other people's models and photographs, which are kept beside the repository."""
    folder = REPOSITORY.parent / "shared/corpus"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def hub_file():
    """Downloads a file from Hugging Face, or finds it in the cache."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    def download(repository, name):
        try:
            return Path(hf_hub_download(repository, name))
        except (HfHubHTTPError, LocalEntryNotFoundError) as error:
            pytest.skip(f"{repository} cannot be downloaded: {error}")

    return download
