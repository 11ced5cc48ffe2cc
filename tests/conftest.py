import pytest
from lab import host


@pytest.fixture(scope="session", autouse=True)
def private_mounts():
    host.isolate_mounts()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """Nothing here has a reason to be skipped, so a skip is a failure."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
