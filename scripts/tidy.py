"""Run clang-tidy on each of the project's C and C++ files that a build compiles, on all cores.

Usage: tidy.py BUILD_FOLDER [PART_OF_A_PATH...]

A build that compiles each target's files as one is checked so too, which is several times quicker.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
FOLDERS = [REPOSITORY / name for name in ("src", "delegates", "cli", "python", "examples", "tests")]
CLANG_TIDY = "clang-tidy-22"  # earlier ones also walk the system headers, and take four times as long


def sources_in(file: Path, build: Path) -> list[Path]:
    """The file itself or, for one that CMake has made of several, those."""
    if not file.is_relative_to(build):
        return [file]
    return [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]


def configuration_for(source: Path) -> Path:
    return next(folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists())


def commands_by_file(build: Path, parts: list[str]) -> dict[str, dict[str, str]]:
    """One command a source: a kernel is compiled for each instruction set, and is checked for the last and widest."""
    by_source = {
        source: command
        for command in json.loads((build / "compile_commands.json").read_text())
        for source in sources_in(Path(command["file"]), build)
        if any(source.is_relative_to(folder) for folder in FOLDERS)
        and any(part in str(source) for part in parts or [""])
    }
    return {command["file"]: command for command in by_source.values()}


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    commands = commands_by_file(build, sys.argv[2:])
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: str) -> bool:
            configuration = f"--config-file={configuration_for(sources_in(Path(file), build)[0])}"
            # The build's warning flags are GCC's, and the compiler enforces them.
            arguments = [CLANG_TIDY, "-p", database, configuration, "--quiet", "--extra-arg=-w", file]
            result = subprocess.run(arguments, capture_output=True, text=True)
            if result.returncode:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        failures = list(pool.map(passes, commands)).count(False)
    print(f"clang-tidy: findings in {failures} of {len(commands)} files")
    sys.exit(failures > 0 or not commands)


if __name__ == "__main__":
    main()
