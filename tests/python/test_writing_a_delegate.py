"""The smallest delegate, as docs/writing-a-delegate.md has it."""

import re
import shutil
import subprocess

import pytest
from small_models import REPOSITORY


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no compiler")
def test_the_guides_delegate_builds_and_passes(cli, monkeypatch):
    guide = (REPOSITORY / "docs/writing-a-delegate.md").read_text()
    source, command = re.search(r"```cpp\n(#include.*?)```.*?```sh\n(.*?)\n", guide, re.DOTALL).groups()
    (cli.folder / "tiny.cpp").write_text(source)
    monkeypatch.setenv("OFFRAMP_INCLUDE_DIR", str(REPOSITORY / "include"))
    subprocess.run(command, shell=True, cwd=cli.folder, check=True)
    assert re.search(r": [1-9]\d* passed, \d+ declined, 0 failed", cli.text("devices", "--test", "-d", "./tiny.so"))
