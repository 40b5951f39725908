import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from torch.testing import assert_close

from distrl.configs.compose import compose_config
from distrl.configs.shipped import group_options
from distrl.envs.emulators import Outcome
from distrl.maths.particles import back_up
from distrl.runs.trials.capture_rules import Trace, no_host_data
from distrl.runs.trials.made_up import captured_functions
from distrl.system.tensor_files import deserialise, serialise
from distrl.training.trainer import Trainer
from tests.support import (
    ATARI,
    CARTPOLE,
    Scripted,
    held_frames,
    network_of,
    restore_frames,
    same_tensors,
    step_until,
    trainer_for,
)

RAINBOWS_PARTS = [
    "learning.double_q=true",
    "network.dueling=true",
    "network.noisy=true",
    "replay.prioritized=true",
    "replay.n_step=3",
]
SMALL_IMAGES = [*ATARI, "network=patches", "network.torso.channels=[4,4]", "learning.start_frames=176"]
VARIANTS = {name: [f"agent={name}"] for name in group_options("agent")} | {
    "bbf": ["agent=bbf", "extensions.resets.every_updates=12"],
    "bbf in bf16": ["agent=bbf", "extensions.resets.every_updates=12", "precision=bf16"],
    "fqf with bbf's recipe": ["agent=fqf", "recipe=bbf"],
    "er_dqn with btr's recipe": ["recipe=btr"],
    "pqn": ["agent=pqn", "rollout.steps=8", "rollout.minibatches=2"],
    "er_dqn with pqn's recipe": ["recipe=pqn", "rollout.steps=8", "rollout.minibatches=2"],
    "closed_form": ["imputation=closed_form"],
    "er_dqn with rainbow's parts": RAINBOWS_PARTS,
    "iqn with rainbow's parts": ["agent=iqn", *RAINBOWS_PARTS],
    "bf16": ["agent=rainbow", "precision=bf16"],
    "rmsprop": ["agent=dqn", "optimizer.name=rmsprop"],
}


def small(variant):
    """The variant's overrides, and the frames in a step."""
    overrides = VARIANTS[variant]
    if any(name in "".join(overrides) for name in ("drq", "spr", "bbf")):
        return [*SMALL_IMAGES, "learning.update_every_frames=16", *overrides], 4
    return [
        *CARTPOLE,
        "learning.update_every_frames=4",
        "replay.n_step=3" if "der" in variant else "seed=0",
        *overrides,
    ], 1


class OneState(Scripted):
    """Pays 1 a step, and ends every game after five steps."""

    num_actions = 2
    frame_space = Box(0, 1, (1,), np.float32)

    def __init__(self, count, terminates=False):
        self.count, self._terminates, self._time = count, terminates, np.zeros(count, int)

    def reset(self, mask, seeds):
        self._time[mask] = 0
        return np.ones((self.count, 1), np.float32), np.zeros(self.count)

    def step(self, actions):
        self._time = (self._time + 1) % 6
        ends, ones = self._time == 5, np.ones(self.count, np.float32)
        return Outcome(ones[:, None], ones, ends & self._terminates, ends, 0 * ones)


@pytest.mark.parametrize(("terminates", "value"), [(False, 5), (True, 1 / (1 - 0.8 * 0.8))])
def test_a_cut_game_bootstraps_and_an_ended_one_does_not(terminates, value):
    overrides = [
        "agent=dqn",
        "learning.discount=0.8",
        "learning.target_every_frames=40",
        "optimizer.name=sgd",
    ]
    overrides += ["optimizer.lr=0.02", "learning.batch_size=64", "agent.huber_threshold=10"]
    with trainer_for(
        *CARTPOLE, *overrides, "exploration.final_epsilon=1", emulators=OneState(3, terminates)
    ) as trainer:
        step_until(trainer, 2000)
        assert trainer.action_values(torch.ones(1, 1, 1))[0].tolist() == pytest.approx([value] * 2, abs=0.15)


@pytest.mark.parametrize("envs", [1, 3, 16])
def test_schedules_are_in_frames_whatever_the_number_of_emulators(envs):
    overrides = [
        "agent=dqn",
        "network=mlp",
        "device=cpu",
        "threads=1",
        "replay.capacity=99",
        f"num_envs={envs}",
    ]
    overrides += [
        "learning.start_frames=192",
        "learning.target_every_frames=320",
        "exploration.decay_frames=768",
    ]
    with trainer_for(*overrides, "precision=fp32", emulators=OneState(envs)) as trainer:
        copies = []
        trainer.weights.sync_target = lambda: copies.append(trainer.learner.gradient_steps)
        for frames, updates, epsilon in [(192, 0, 1), (384, 12, 0.775), (960, 48, 0.1), (1152, 60, 0.1)]:
            step_until(trainer, frames)
            assert (trainer.frames, trainer.learner.gradient_steps) == (frames, updates)
            assert trainer.epsilon == pytest.approx(epsilon)
        assert copies == [20, 40, 60]


@pytest.mark.parametrize("imputation", ["scipy", "closed_form"])
def test_every_update_is_the_textbook_one_with_the_current_target_network(imputation):
    """Blocks, look-ahead and flat weights against one batch at a time and torch's own Adam."""
    with trainer_for(*CARTPOLE, f"imputation={imputation}", "optimizer.max_grad_norm=0.5") as trainer:
        agent, learner, sample = trainer.agent, trainer.learner, trainer.replay.sample
        online = copy.deepcopy(trainer.weights.online)
        optimizer = torch.optim.Adam(online.parameters(), lr=trainer.config.optimizer.lr, eps=1e-4)
        batches, bootstrapped, targets = [], [], []
        next_batch, bootstrap = learner.blocks.next_batch, agent.bootstrap

        def sample_and_remember(count):
            block = sample(count)
            batches.extend(type(block)(*row) for row in zip(*(f.split(4) for f in block[:6]), strict=True))
            return block

        def bootstrap_and_remember(*arguments):
            result = bootstrap(*arguments)
            bootstrapped.extend(result.statistics.split(4))
            return result

        trainer.replay.sample, agent.bootstrap = sample_and_remember, bootstrap_and_remember
        learner.blocks.next_batch = lambda: targets.append(next_batch()) or targets[-1]
        step_until(trainer, 360)

        assert len(targets) == 75
        for update, (batch, used) in enumerate(zip(batches, targets, strict=False)):
            if update % 30 == 0:
                frozen = copy.deepcopy(online).requires_grad_(False)
            statistics = frozen(batch.next_observation)
            greedy = statistics[range(4), agent.mean(statistics).argmax(-1)]
            # SciPy magnifies the last digit of its input, so check that input and then impute from it.
            assert_close(bootstrapped[update], greedy, atol=1e-4, rtol=0)
            target = back_up(agent.impute(bootstrapped[update]), batch.reward, batch.discount)
            assert_close(used[1].values, target.values)
            optimizer.zero_grad()
            agent.loss(online(batch.observation)[range(4), batch.action], target).mean().backward()
            torch.nn.utils.clip_grad_norm_(online.parameters(), 0.5)
            optimizer.step()
        assert_close(network_of(trainer), dict(online.state_dict()), atol=1e-4, rtol=0)


def test_the_imputations_errors_are_logged():
    with trainer_for(*CARTPOLE, "imputation=closed_form") as trainer:
        step_until(trainer, 120)
        metrics = trainer.learner.averages.take()
    assert metrics["imputation/mean_error"] < 1e-6 < metrics["imputation/residual"]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.thorough("er_dqn", "rainbow", "pqn", "bbf in bf16")
def test_a_restored_trainer_goes_on_bit_for_bit(variant):
    overrides, step = small(variant)
    with trainer_for(*overrides) as first, trainer_for(*overrides) as second:
        step_until(
            first, 231 * step
        )  # In the middle of a block, with the next one staged and the ring wrapped.
        second.load_state_dict(deserialise(serialise(first.state_dict())))
        restore_frames(second, held_frames(first))
        before = network_of(first)
        for trainer in (first, second):
            step_until(trainer, 330 * step)
        assert same_tensors(network_of(first), network_of(second))
        assert not same_tensors(network_of(first), before)
        assert first.learner.averages.take() == second.learner.averages.take()


def test_loading_forgives_no_missing_state():
    with trainer_for(*CARTPOLE, "agent=c51") as trainer:
        state = trainer.state_dict()
        del state["learner"]["optimizers"]["network"]["steps"]
        with pytest.raises(ValueError, match="steps"):
            trainer.load_state_dict(state)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.thorough("er_dqn", "rainbow", "pqn")
def test_captured_functions_repeat_the_same_operations_on_the_same_memory(variant):
    def snapshot():
        with Trace() as trace:
            for function in captured_functions(trainer):
                function()
        state = trainer.state_dict()
        # Their saved state is a copy, without the padding.
        state["learner"]["optimizers"] = [
            one.state_dict() for one in trainer.learner.groups.optimizers.values()
        ]
        leaves = torch.utils._pytree.tree_leaves([state, trainer.weights.online.state_dict()])
        return trace.operations, [leaf.data_ptr() for leaf in leaves if isinstance(leaf, torch.Tensor)]

    overrides, step = small(variant)
    with trainer_for(*overrides) as trainer:
        trainer.replay.frames.start_with(room=10**9)  # A store that grew would be captured again.
        step_until(trainer, 90 * step)
        early = snapshot()
        step_until(trainer, 240 * step)
        trainer.load_state_dict(deserialise(serialise(trainer.state_dict())))
        assert snapshot() == early


@pytest.mark.parametrize(
    "overrides",
    [*VARIANTS.values(), ["network=impala", "network.torso.channels=[4]"]],
    ids=[*VARIANTS, "impala"],
)
@pytest.mark.thorough("er_dqn", "bbf", "pqn")
def test_captured_functions_need_no_values_on_the_host(overrides):
    """Meta tensors have none, so a synchronisation or a shape that depends on data raises."""
    config = compose_config(["preset=smoke", "imputation.workers=0", "precision=bf16", *overrides])
    config.device = "meta"
    trainer = Trainer(config, BlankFrames(config.num_envs))
    with no_host_data(), Trace() as trace:
        for function in captured_functions(trainer):
            function()
    assert len(trace.operations) > 100


ON_HOST = torch.ones(4, 4)
HOST_DATA = {
    "a scalar": lambda x: x * ON_HOST[0, 0],
    "indices": lambda x: x[torch.arange(2)],
    "a matrix": lambda x: x @ ON_HOST,
    "a copy to the device": lambda x: ON_HOST.to(x.device),
    "a list of indices": lambda x: x[:, [0, 2]],
    "a number written at indices": lambda x: x.__setitem__(x[0].long(), 1.0),
    "a list of numbers": lambda x: torch.asarray([1.0], device=x.device),
    "named data": lambda x: torch.tensor(data=[1.0], device=x.device),
    "random numbers": lambda x: x + torch.rand(()),
}


@pytest.mark.parametrize("kind", HOST_DATA)
def test_a_tensor_on_the_host_fails_that_check(kind):
    with pytest.raises(RuntimeError, match=r"on the CPU|from the host"), no_host_data():
        HOST_DATA[kind](torch.ones(4, 4, device="meta"))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("agent", group_options("agent"))
@pytest.mark.thorough("c51-bf16")
def test_every_weight_and_gradient_is_aligned_for_cudnn(agent, precision):
    emulators = BlankFrames(8)
    emulators.num_actions = 9  # An odd number of outputs is what would push the next weight off.
    config = compose_config(
        [f"agent={agent}", f"precision={precision}", "imputation.workers=0", "num_envs=8"]
    )
    config.device = "meta"
    trainer = Trainer(config, emulators)
    modules = [trainer.weights.online, *trainer.learner.extensions.values()]
    tensors = [weight for module in modules for weight in module.parameters()]
    tensors += [*trainer.learner.groups.gradients.values(), *trainer.weights.state_dict()["online"].values()]
    assert {tensor.storage_offset() * tensor.itemsize % 256 for tensor in tensors} == {0}


class BlankFrames(OneState):
    frame_space = Box(0, 255, (84, 84), np.uint8)

    def reset(self, mask, seeds):
        return np.zeros((self.count, 84, 84), np.uint8), np.zeros(self.count)
