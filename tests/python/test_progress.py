"""The line of progress, while a driver blocks. tests/base/progress_test.cpp has its form."""

import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager

from drivers import Driver
from faulty import chain
from small_models import save


@contextmanager
def hanging_compile(cli, driver, *flags, **variables):
    """Gives the command, and the terminal that is its standard error."""
    terminal, its_end = pty.openpty()
    variables |= {"TERM": "xterm", **Driver.environment(crash="compile*", crash_by="hang")}
    command = [cli.path, "explain", save(cli.folder, chain("Sin")), "-d", str(driver), *flags]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=its_end, env=os.environ | variables)
    try:
        yield process, terminal
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(its_end)


def test_the_seconds_go_on_while_a_driver_blocks(cli, find_driver):
    with hanging_compile(cli, find_driver("faulty"), OFFRAMP_LOG="warning") as (_, terminal):
        shown = b""
        while len(set(re.findall(rb"\rofframp: [^\r]*compiling for faulty \((\d+) s\)", shown))) < 2:
            assert select.select([terminal], [], [], 60)[0] and len(shown) < 10_000, shown
            shown += os.read(terminal, 1000)


def test_a_quiet_log_has_no_progress(cli, find_driver):
    flags = ["--isolate", "--driver-timeout", "1.5"]
    with hanging_compile(cli, find_driver("faulty"), *flags, OFFRAMP_LOG="error") as (process, terminal):
        assert process.wait(60) == 0
        assert select.select([terminal], [], [], 0)[0] == []
