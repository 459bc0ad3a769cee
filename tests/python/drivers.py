"""Steers the test drivers of tests/drivers, and reads their reports. loops/control.h there lists the settings."""

import ctypes
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


class Report:
    """What was done to a driver."""

    def __init__(self, text):
        lines = [line.split("\t", 1) for line in text.split("\n") if line]

        def all_of(wanted):
            return [rest for kind, rest in lines if kind == wanted]

        self.calls = all_of("call")  # those that can fail, in order: fail=N fails calls[N - 1]
        self.failed = all_of("failed")
        self.notes = Counter(all_of("note"))
        self.complaints = all_of("complaint")
        self.live = Counter(all_of("live"))


STEERED = []


def reset_all():
    """A driver's settings last as long as the process, and would reach whichever test comes next."""
    while STEERED:
        STEERED.pop().test_driver_reset()


@dataclass
class Driver:
    path: Path

    def __str__(self):
        return str(self.path)

    @cached_property
    def library(self):
        library = ctypes.CDLL(str(self.path))
        library.test_driver_report.restype = ctypes.c_char_p
        return library

    def reset(self, **settings):
        """Starts afresh in this process, with these settings."""
        self.library.test_driver_reset()
        self.set(**settings)

    def set(self, **settings):
        STEERED.append(self.library)
        for key, value in settings.items():
            self.library.test_driver_set(key.encode(), str(value).encode())

    def report(self):
        return Report(self.library.test_driver_report().decode(errors="replace"))

    @staticmethod
    def environment(**settings):
        """The variables that give these settings to a driver in another process."""
        return {f"TEST_DRIVER_{key.upper()}": str(value) for key, value in settings.items()}
