import io
import sys

from cellpulse.run.progress import complain, with_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_bars_and_keeps_the_messages(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    for name in with_progress(["a", "[b]"], 2, "edges", lambda: {"under way": 0.25}):
        complain(f"{name}.png failed")
    for text in "edges", "2/2", "under way", "25%", "a.png failed", "[b].png failed":
        assert text in terminal.getvalue()


def test_a_log_gets_no_bar(capsys):
    assert list(with_progress("ab", 2, "edges")) == ["a", "b"]
    assert capsys.readouterr() == ("", "")
