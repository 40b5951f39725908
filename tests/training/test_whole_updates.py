"""From what the emulators showed to new weights, against `textbook.py`."""

import pytest
import torch
from torch.testing import assert_close

from distrl.agents import Agent
from distrl.extensions import (
    Anneal,
    Augmentation,
    DivergencePriorities,
    Extension,
    MovingTarget,
    SharedNoiseMunchausen,
)
from distrl.replay.samplers import PrioritizedSampler, Sampler
from distrl.training import update
from distrl.training.actor import Actor
from tests.support import Corridor, trainer_for
from tests.training.textbook import Textbook

# With so large an ε, Adam's step follows the gradient's size, and not only its sign.
COMMON = [
    *("preset=smoke", "device=cpu", "precision=fp32", "env.frame_size=36", "network.hidden=[8]"),
    *("learning.batch_size=6", "learning.start_frames=200"),
    *("learning.update_every_frames=8", "optimizer.lr=0.01", "optimizer.eps=0.01"),
]
RAINBOW = ["network.noisy_sigma=0.5", "replay.importance_frames=300"]
NATURE = ["network.torso.channels=[4,4,4]", "learning.target_every_frames=32"]
ONE_AT_A_TIME = [*NATURE, "learning.block_updates=1"]
CASES = {
    "rainbow": ["agent=rainbow", *RAINBOW, *NATURE, "optimizer.max_grad_norm=0.3"],
    "iqn": ["agent=iqn", *ONE_AT_A_TIME],
    "munchausen_dqn": ["agent=munchausen_dqn", *ONE_AT_A_TIME],
    "fqf": [
        "agent=fqf",
        *ONE_AT_A_TIME,
        "extensions.fractions.optimizer.name=sgd",
        "extensions.fractions.optimizer.lr=5",
    ],
    "hl_gauss": ["agent=hl_gauss", *ONE_AT_A_TIME],
    "der": ["agent=der", *RAINBOW, "network.torso.channels=[4,4]", "learning.target_every_frames=32"],
    "der_dopamine": ["agent=der_dopamine", *NATURE],
    "drq": ["agent=drq", *NATURE, "learning.target_every_frames=8"],
    "spr": ["agent=spr", *RAINBOW, "network.torso.channels=[4,4,4]", "env.frame_size=52"],
    "bbf": ["agent=bbf", "extensions.n_step.over_updates=8", "extensions.discount.over_updates=8"],
    "btr": ["agent=btr", "learning.target_every_frames=32", "network.torso.pooled_size=3"],
    "quantiles with btr's recipe": [
        *("agent=qr_dqn_1", "agent.num_quantiles=5", "recipe=btr"),
        *("learning.target_every_frames=32", "network.torso.pooled_size=3"),
    ],
}


def compare(case, updates=12):
    overrides = [*COMMON, *CASES[case]]
    with trainer_for(*overrides, emulators=Corridor) as trainer:
        textbook, learner, actor, sampler = (
            Textbook(trainer),
            trainer.learner,
            trainer.actor,
            trainer.replay.sampler,
        )
        choose, draw, learn, drawn = actor.choose, sampler.draw, learner.update, []

        def choose_and_compare(timestep, *arguments):
            actions = choose(timestep, *arguments)
            textbook.see(timestep, actions)
            slots = range(trainer.rounds * 2, trainer.rounds * 2 + 2)
            assert torch.equal(
                actor.observation, torch.stack([textbook.history.observation(s) for s in slots])
            )
            return actions

        def update_and_compare():
            learn()
            loss = textbook.update(drawn[-1].tolist(), trainer.frames)
            assert learner.averages.take()["train/loss"] == pytest.approx(loss, rel=1e-3)
            pairs = [(trainer.weights.online, textbook.online), (trainer.weights.target, textbook.target)]
            pairs += [(getattr(trainer.learner.extensions["spr"], n), m) for n, m in textbook.model.items()]
            for ours, theirs in pairs:
                assert_close(ours.state_dict(), theirs.state_dict(), atol=2e-5, rtol=1e-4)
                theirs.load_state_dict(ours.state_dict())  # So that rounding does not build up.
            if trainer.config.replay.prioritized:
                stored = sampler.state_dict()["weights"].flatten() / 2**20
                open_slots = stored.nonzero()[:, 0].tolist()
                assert stored[open_slots].tolist() == pytest.approx(
                    [textbook.priorities[s] for s in open_slots], rel=1e-3
                )

        actor.choose, learner.update = choose_and_compare, update_and_compare
        sampler.draw = lambda count: drawn.append(draw(count)) or drawn[-1]
        while textbook.updates < updates:
            trainer.step()


@pytest.mark.parametrize("case", CASES)
def test_every_update_is_the_textbooks(case):
    compare(case)


def nothing(*_):
    pass


def without_double_q(self, batch, target, online, bootstrap=Agent.bootstrap):
    return bootstrap(self, batch, target, None)


def newest_first(self, act=Actor.act):
    act(self)
    self.observation.copy_(self.observation.flip(1))


FAULTS = {
    "no Double Q": ("rainbow", Agent, "bootstrap", without_double_q),
    "no importance weights": ("rainbow", PrioritizedSampler, "weighted", Sampler.weighted),
    "no annealing of them": ("rainbow", PrioritizedSampler, "anneal", nothing),
    "no new priorities": ("rainbow", PrioritizedSampler, "report", nothing),
    "another stack for acting": ("rainbow", Actor, "act", newest_first),
    "no augmentation": ("drq", Augmentation, "prepare", lambda self, batch: batch),
    "SPR's priorities from its loss": ("spr", DivergencePriorities, "priority", Extension.priority),
    "SPR's whole gradient": ("spr", update, "with_scaled_gradient", lambda features, scale: features),
    "no bonus": ("btr", SharedNoiseMunchausen, "adjust_target", Extension.adjust_target),
    "no schedules": ("bbf", Anneal, "before_update", nothing),
    "a still target": ("bbf", MovingTarget, "after_update", nothing),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_comparison_sees_a_loose_wire(fault, monkeypatch):
    case, *patch = FAULTS[fault]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError):
        compare(case)
