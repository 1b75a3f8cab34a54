"""Waits for a condition."""

import time


def wait_until(condition, timeout=30):
    """Polls condition() for up to `timeout` seconds, and returns its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition was still false after {timeout} s"
        time.sleep(0.01)
    return result
