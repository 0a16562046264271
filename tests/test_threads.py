import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellpulse.threads import in_bands, thread_count, thread_map


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("CELLPULSE_THREADS", "3")


@given(st.integers(0, 50))
def test_bands_cover_every_row_once_and_in_order(rows):
    bands = in_bands(range, rows, nanoseconds=1e9)
    assert [row for band in bands for row in band] == list(range(rows))


def test_items_really_run_at_once_and_nested_work_stays_serial():
    meeting = threading.Barrier(3, timeout=30)
    assert thread_map(lambda item: (item, meeting.wait() >= 0, thread_count()), "abc") == [(x, True, 1) for x in "abc"]
    assert thread_count() == 3


def test_an_error_in_any_item_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda item: 1 / item, range(-20, 20))


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("CELLPULSE_THREADS", "many")
    with pytest.raises(ValueError, match="CELLPULSE_THREADS"):
        thread_count()
