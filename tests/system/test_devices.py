import pytest

from distrl.errors import DistrlError
from distrl.system.devices import resolve_device
from tests.system.cards import CUDA_12_6, pretend_card

UNSEEN = {"starts": False, "counted": 0}


@pytest.mark.parametrize("name", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("machine", "said"),
    [
        ({"starts": False}, "driver is too old.*needs 580.*cu126"),
        ({"capability": (7, 0)}, r"capability 7\.0.*cu126"),
        ({"capability": (12, 0), "built": CUDA_12_6}, r"capability 12\.0.*newer CUDA"),
        (UNSEEN | {"cuda": None}, "built without CUDA.*Install a CUDA build"),
        (UNSEEN, "nvidia-smi.*reboot"),
    ],
)
def test_a_card_that_cannot_be_used_stops_the_run_and_names_the_cure(
    name, machine, said, monkeypatch, tmp_path
):
    pretend_card(monkeypatch, tmp_path, **machine)
    with pytest.raises(DistrlError, match=f"{said}.*device=cpu"):
        resolve_device(name)
    assert resolve_device("cpu") == "cpu"


@pytest.mark.parametrize(
    "machine",
    [
        {"capability": (7, 0), "built": CUDA_12_6},
        {"capability": (8, 9)},
        {"capability": (13, 0)},
        {"built": ["sm_90a"]},
        {"built": ["gfx90a"]},
    ],
)
def test_a_card_that_the_build_serves_is_taken(machine, monkeypatch, tmp_path):
    pretend_card(monkeypatch, tmp_path, **machine)
    assert resolve_device("auto") == "cuda"


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_a_card_that_the_user_has_hidden_is_left_alone(visible, monkeypatch, tmp_path):
    pretend_card(monkeypatch, tmp_path, **UNSEEN)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert resolve_device("auto") == "cpu"


def test_a_driver_without_a_card_is_no_obstacle(monkeypatch, tmp_path):
    pretend_card(monkeypatch, tmp_path, **UNSEEN)
    (tmp_path / "nvidia0").rename(tmp_path / "nvidiactl")
    assert resolve_device("auto") == "cpu"
