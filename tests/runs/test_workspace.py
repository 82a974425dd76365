import io
import sys

from dscbdc_jax.runs.workspace import Workspace


def test_progress_shows_only_on_a_terminal(monkeypatch):
    for terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda terminal=terminal: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        with Workspace(None) as space:
            space.progress("candidates", 3, 14)
        shown = stream.getvalue()
        assert ("candidates" in shown and "3/14" in shown) if terminal else not shown
