import os
import re
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from askdx.cli.common import FIRST_PYTHON_WITHOUT_GENSIM
from askdx.engine.backends import get_backend
from tests.helpers import BACKENDS, askdx, simulate

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["ASKDX_DEVICE"] = "cpu"  # only tests/cuda uses a GPU, and asks for it
# A shell starts a background job with Ctrl-C ignored, which the tests' commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """On a Python for which setup.cfg omits gensim, skip a test that fails for lack of it."""
    report = yield
    if report.failed and sys.version_info >= FIRST_PYTHON_WITHOUT_GENSIM:
        error = call.excinfo.value if call.excinfo else None
        text = f"{error} {getattr(error, 'stderr', '')} {report.capstderr}"
        is_missing = re.search("No module named 'gensim'|this needs gensim", text)
        if is_missing and item.path.name != "test_without_gensim.py":
            report.outcome = "skipped"
            report.longrepr = str(item.path), item.location[1] + 1, "Skipped: needs gensim"
    return report


@pytest.fixture(scope="session", params=BACKENDS)
def ops(request):
    return get_backend(request.param, "float64")


@pytest.fixture(scope="session")
def cases_file(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("data") / "cases.jsonl", 400)


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, cases_file):
    folder = tmp_path_factory.mktemp("model")
    askdx("train", "inquiry", "--data", cases_file, "--out", folder, "--epochs", 3)
    return folder


@pytest.fixture(scope="session")
def consult_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("consult")
    askdx("train", "consult", "--data", "demo", "--out", folder, "--epochs", 2)
    return folder


@pytest.fixture
def datasets():
    if not os.environ.get("ASKDX_DATA"):
        pytest.skip("needs the public datasets: set ASKDX_DATA to their directory (docs/data.md)")
    return Path(os.environ["ASKDX_DATA"])
