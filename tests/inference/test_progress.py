import io
import sys
import time

import pytest

from clusterable.inference.runtime import progress


@pytest.mark.parametrize(
    ("terminal", "delay", "shown"), [(True, 0, True), (False, 0, False), (True, 60, False)]
)
def test_status_requires_terminal_and_elapsed_delay(monkeypatch, terminal, delay, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "STATUS_DELAY_SECONDS", delay)
    monkeypatch.setattr(progress, "REFRESH_SECONDS", 0.01)
    with progress.show_status("Outer"), progress.show_status("Inner"):
        progress.set_stage("Sampling")
        deadline = time.monotonic() + (30 if shown else 0.05)
        while "Sampling" not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    text = stream.getvalue()
    assert bool(text) == ("Sampling ... " in text) == shown and "Inner" not in text
    assert not shown or text.split("\r")[-2].isspace()
