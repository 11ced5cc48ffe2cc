import pytest
from lab import host
from steps import CAPTURES

collect_ignore = [] if CAPTURES.is_dir() else ["offline/test_captures.py"]


def pytest_terminal_summary(terminalreporter):
    if collect_ignore:
        terminalreporter.line(f"{CAPTURES} is absent, so no real machine's capture was judged")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("longest") is None)


@pytest.fixture(scope="session", autouse=True)
def private_mounts():
    host.isolate_mounts()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Nothing here has a reason to be skipped, so a skip is a failure."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
