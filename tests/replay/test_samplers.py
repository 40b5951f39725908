import pytest
import torch
from torch.testing import assert_close

from distrl.configs.schema import ReplayConfig
from distrl.replay.samplers import PrioritizedSampler, Sampler

CPU = torch.device("cpu")
SLOTS = torch.arange(10)


def frequencies(sampler):
    return sampler.draw(100_000).bincount(minlength=10) / 100_000


def prioritized(losses):
    sampler = PrioritizedSampler(10, CPU, ReplayConfig(importance_frames=100))
    sampler.admit(SLOTS, len(losses) > SLOTS)
    sampler.report(SLOTS[: len(losses)], torch.tensor(losses))
    return sampler


def test_uniform_over_the_open_slots_only():
    sampler, is_open = Sampler(10, CPU), SLOTS % 3 == 1
    sampler.admit(SLOTS, is_open)
    drawn = frequencies(sampler)
    assert_close(drawn, is_open / 3, atol=0.005, rtol=0)
    assert not drawn[~is_open].any()


def test_chance_follows_the_root_of_the_loss_and_new_slots_get_the_greatest():
    sampler = prioritized([1.0, 4.0, 9.0, 0.25, 16.0])
    sampler.report(SLOTS[4:5], torch.tensor([2.25]))
    sampler.admit(SLOTS[9:], torch.tensor([True]))
    priorities = torch.tensor([1, 2, 3, 0.5, 1.5, 0, 0, 0, 0, 4])
    assert_close(frequencies(sampler), priorities / priorities.sum(), atol=0.005, rtol=0)


@pytest.mark.parametrize(("frames", "beta"), [(0, 0.4), (50, 0.7), (500, 1.0)])
def test_importance_weights_follow_schaul(frames, beta):
    sampler = prioritized([1.0, 4.0, 9.0, 0.25])
    sampler.anneal(frames)
    weights = (4 * torch.tensor([1.0, 2.0, 3.0]) / 6.5) ** -beta
    assert_close(sampler.importance(SLOTS[:3]), weights / weights.max())


def test_extreme_losses_leave_every_slot_drawable():
    sampler = prioritized([0.0, -1e-9, float("nan"), float("inf")])
    assert (sampler.importance(SLOTS[:4]) > 0).all()
    assert sampler.draw(100).max() <= 3


@pytest.mark.parametrize("uniform", [0.0, 1 - 2**-53])
def test_the_least_and_greatest_random_numbers_draw_open_slots(uniform, monkeypatch):
    sampler = Sampler(100, torch.device("cpu"))
    slots = torch.tensor([13, 14, 57])
    sampler.admit(slots, torch.ones(3, dtype=torch.bool))
    monkeypatch.setattr(torch, "rand", lambda count, **options: torch.full((count,), uniform, **options))
    assert sampler.draw(1).item() in slots.tolist()
