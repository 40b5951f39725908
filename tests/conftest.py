import os
import shutil
from pathlib import Path

import pytest
import torch

os.environ["OMP_NUM_THREADS"] = "1"  # For the commands that tests start.
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
torch.set_num_threads(1)
if not torch.cuda.is_available():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Or `device=auto` would stop beside a card that it cannot use.


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked thorough")


def pytest_collection_modifyitems(config, items):
    def is_everyday(item):
        marker, case = item.get_closest_marker("thorough"), getattr(item, "callspec", None)
        return marker is None or (case is not None and case.id in marker.args)

    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if not is_everyday(item)])
        items[:] = filter(is_everyday, items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """The guides' files as a user would have them. One copy, since a process imports a name only once."""
    return shutil.copytree(
        Path(__file__).parents[1] / "examples", tmp_path_factory.mktemp("user") / "my ideas"
    )
