"""Extensions that would train without an error, and give a wrong result."""

import copy
import random
import sys
import time

import pytest
import torch
from torch import nn

import distrl
from distrl.agents import DQN
from distrl.cli import main
from distrl.errors import DistrlError
from distrl.extensions import Bootstrap, Extension
from tests.support import CARTPOLE, same_tensors, weights_of

RUN = [*CARTPOLE, "agent=dqn", "frames=90", "eval.episodes=1"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setitem(sys.modules, "silent", sys.modules[__name__])


def using(*classes, lr=None):
    keys = [f"+extensions.e{index}._target_=silent.{one.__name__}" for index, one in enumerate(classes)]
    return RUN + keys + [f"+extensions.e{index}.optimizer.lr={lr}" for index in range(len(classes)) if lr]


class Counts(Extension):
    count = 0

    def before_update(self, updates):
        self.count += 1


class KeepsAPlainTensor(Extension):
    def __init__(self, context):
        super().__init__(context)
        self.total = torch.zeros((), device=context.device)

    def prepare(self, batch):
        return batch._replace(reward=batch.reward + self.total.add_(0.1))


class FillsABufferLate(Extension):
    def before_update(self, updates):
        if updates == 0:
            self.register_buffer("late", torch.zeros(()))


class HasItsOwnAdam(Extension):
    def __init__(self, context):
        super().__init__(context)
        self.weight = nn.Parameter(torch.ones(1))
        self.adam = torch.optim.Adam([self.weight], 0.2)

    def before_update(self, updates):
        self.weight.grad = self.weight.clone()
        self.adam.step()


class DrawsFromPython(Extension):
    def prepare(self, batch):
        return batch._replace(reward=batch.reward + random.random())


class BacksUp(Extension):
    def bootstrap(self, batch):
        return Bootstrap(batch.reward, self.context.weights.target(batch.next_observation).amax(1))


class BacksUpARow(BacksUp):
    def bootstrap(self, batch):
        reward, statistics = super().bootstrap(batch)
        return Bootstrap(reward, statistics[:, 0])


class BroadcastsRewards(Extension):
    def prepare(self, batch):
        return batch._replace(reward=batch.reward + batch.discount[:, None])


class KeepsTheEncoder(Extension):
    def __init__(self, context):
        super().__init__(context)
        self.torso = context.weights.online.torso


class TrainsTheHead(Extension):
    def trained_parameters(self):
        return self.context.weights.online.head.parameters()


class TrainsAll(Extension):
    def trained_parameters(self):
        return self.context.weights.online.parameters()


class MisspellsLosses(Extension):
    def loss(self, update):
        return {"extra": 0.1 * update.loss}


class MisspellsPriority(Extension):
    def priorities(self, update, priority):
        return priority.sqrt()


class MisspellsAFlag(Extension):
    move_target = True


class MisspellsTheAgentsLoss(DQN):
    def losses(self, statistics, target):
        return (statistics - target.values).abs().mean(-1)


FAULTS = {
    "extensions.e0 defines loss, .* mean losses": using(MisspellsLosses),
    "defines priorities, .* mean priority": using(MisspellsPriority),
    "defines move_target, .* mean moves_target": using(MisspellsAFlag),
    "agent defines losses, .* mean loss": [*RUN, "agent._target_=silent.MisspellsTheAgentsLoss"],
    "no checkpoint holds extensions.e0.count": using(Counts),
    "a resumed run would differ.*in a buffer": using(KeepsAPlainTensor),
    "resuming failed.*the constructor registers": using(FillsABufferLate),
    "a resumed run would differ.*`optimizer` section": using(HasItsOwnAdam),
    "a resumed run would differ.*default generator": using(DrawsFromPython),
    "extensions.e1 would never run": using(BacksUp, BacksUp),
    "bootstrap's statistics must have shape": using(BacksUpARow),
    "prepare's reward must have shape": using(BroadcastsRewards),
    "a part of the network as an attribute": using(KeepsTheEncoder, lr=0.1),
    "another extension's optimizer": using(TrainsTheHead, TrainsTheHead, lr=0.1),
    "no parameter to train": using(TrainsAll, lr=0.1),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_new_run_on_a_cpu_is_refused(message, tmp_path):
    with pytest.raises(DistrlError, match=message):
        distrl.train([*FAULTS[message], f"run_dir={tmp_path}/run"])
    assert not (tmp_path / "run").exists()


class PassesValuesOn(Extension):
    def before_update(self, updates):
        self.last_update = updates

    def losses(self, update):
        self.error = update.loss.detach()
        return {}

    def priority(self, update, priority):
        return self.error.sqrt()


def test_values_that_each_update_sets_afresh_need_no_buffer(tmp_path):
    run = distrl.train([*using(PassesValuesOn, BacksUp), "replay.prioritized=true", f"run_dir={tmp_path}"])
    assert distrl.read_results(run)[-1].frames == 90


class IsUnusualButSound(Extension):
    def __init__(self, context):
        super().__init__(context)
        self.started = time.time()
        context.weights.online.torso.register_forward_hook(self.halve_gradient)

    def halve_gradient(self, layer, inputs, output):
        if layer.training:
            output.register_hook(lambda gradient: gradient / 2)

    def losses(self, update):
        statistics = update.network.head(update.features, acting=False)
        return {"loss": self.context.agent.mean(statistics=statistics).square().mean(-1)}


def test_a_clock_a_hook_and_keyword_arguments_pass(own):
    overrides = [one for one in using(IsUnusualButSound) if not one.startswith("network.")]
    assert distrl.check_agent([*overrides, f"network={own}/normed_mlp.yaml"]) is None


class HasHelpers(Extension):
    @torch.no_grad()
    def prepare(self, batch):
        return batch._replace(reward=batch.reward + self.loss(batch))

    def loss(self, batch):
        return batch.discount

    def _priorities(self):
        return None


class CallsItsParent(HasHelpers):
    def prepare(self, batch):
        return super().prepare(batch)


class HidesItsUses(Extension):
    max_priority, bootstraps = 2, 3

    @property
    def limit(self):
        return self.max_priority

    def prepare(self, batch):
        return batch._replace(reward=batch.reward + sum(self.bootstraps for _ in range(self.limit)))


@pytest.mark.parametrize("extension", [HasHelpers, CallsItsParent, HidesItsUses])
def test_a_helper_may_be_named_almost_like_a_hook(extension):
    assert distrl.check_agent(using(extension)) is None


class ReplacesItsBuffer(Extension):
    def __init__(self, context):
        super().__init__(context)
        self.register_buffer("total", torch.zeros(()))
        self.earlier = []

    def after_update(self):
        self.earlier.append(self.total)  # This keeps its address from being used again.
        self.total = self.total + 1


def test_a_buffer_that_a_graph_would_lose_is_refused():
    with pytest.raises(DistrlError, match=r"a buffer of extensions\.e0 is another tensor"):
        distrl.check_agent(using(ReplacesItsBuffer))


def test_a_sweep_that_began_with_such_an_extension_still_plans(tmp_path, monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr("distrl.runs.trials.contract.check", lambda *_, **__: None)
        distrl.train([*using(Counts), f"run_dir={tmp_path}/dqn/CartPole-v1/seed0"])
    longer = [*using(Counts), "frames=120", f"sweep_dir={tmp_path}"]
    assert main(["train", "-m", *longer, "--dry-run"]) == 0


class Anchors(Extension):
    def __init__(self, context):
        super().__init__(context)
        self.anchor = copy.deepcopy(context.weights.online).requires_grad_(False)


def test_a_constructor_sees_the_network_of_a_warm_start(tmp_path):
    origin = distrl.train([*RUN, f"run_dir={tmp_path}/origin"])
    run = distrl.train([*using(Anchors), f"init_from={origin}", f"run_dir={tmp_path}/run"])
    saved = torch.load(run / "model.extras.pt")["extensions.e0"]
    assert same_tensors(
        {name.removeprefix("anchor."): one for name, one in saved.items()}, weights_of(origin)
    )


def test_retrace_refuses_an_agent_whose_backup_it_would_replace(own):
    with pytest.raises(DistrlError, match="it needs agent=dqn"):
        distrl.check_agent([*CARTPOLE, "agent=munchausen_dqn", f"recipe={own}/retrace.yaml"])
