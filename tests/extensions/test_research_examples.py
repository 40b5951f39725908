"""ReDo, Bootstrapped DQN and Retrace, and the promises that they rest on."""

import sys

import pytest
import torch
from torch.testing import assert_close

import distrl
from distrl.errors import DistrlError
from distrl.extensions import Extension
from distrl.maths import Particles
from distrl.training import update
from tests.support import (
    CARTPOLE,
    Corridor,
    assert_same_run,
    network_of,
    step_until,
    tensorboard_rows,
    trainer_for,
)
from tests.training.graphs import pretend_graphs
from tests.training.textbook import History

IMAGES = [
    *("preset=smoke", "agent=dqn", "device=cpu", "env.frame_size=44", "learning.start_frames=160"),
    *("network.torso.channels=[4,4,4]", "network.hidden=[8]", "learning.batch_size=6", "optimizer.name=adam"),
]
COMMANDS = {
    "redo": "agent=dqn|recipe={}/redo.yaml|extensions.redo.every_updates=7",
    "bootstrapped": "agent={}/bootstrapped.yaml",
    "retrace": "agent=dqn|recipe={}/retrace.yaml|extensions.retrace.steps=4",
}
PRECISIONS = pytest.mark.parametrize("precision", ["precision=fp32", "precision=bf16"])


def command(name, own):
    return COMMANDS[name].format(own).split("|")


@PRECISIONS
@pytest.mark.parametrize("name", COMMANDS)
def test_it_passes_the_check_and_resumes_bit_for_bit(name, precision, own, tmp_path):
    overrides = [*CARTPOLE, *command(name, own), precision, "frames=300"]
    distrl.check_agent(overrides)
    run = distrl.train([*overrides, "frames=171", f"run_dir={tmp_path}/run"])
    distrl.train([f"run_dir={run}", "frames=300"], trust_code=True)
    assert_same_run(run, distrl.train([*overrides, f"run_dir={tmp_path}/whole"]))
    assert ("redo/dormant" in {tag for _, tag, _ in tensorboard_rows(run)}) == (name == "redo")


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.thorough
def test_it_learns_the_same_in_graphs(name, own, tmp_path, monkeypatch, capsys):
    overrides = [*CARTPOLE, *command(name, own), "precision=bf16", "frames=180"]
    eager = distrl.train([*overrides, f"run_dir={tmp_path}/eager"])
    pretend_graphs(monkeypatch)
    assert_same_run(distrl.train([*overrides, f"run_dir={tmp_path}/graphs"]), eager)
    assert "eagerly" not in capsys.readouterr().err


@PRECISIONS
def test_redo_recycles_a_dormant_filter_and_only_that(precision, own):
    overrides = [*IMAGES, *command("redo", own), precision, "extensions.redo.threshold=0"]
    with trainer_for(*overrides, emulators=Corridor) as trainer:
        learner, last = trainer.learner, "torso.convolutions.2"
        while learner.gradient_steps < 6:
            trainer.step()
        with torch.no_grad(), trainer.weights.editable():
            for layer in learner.extensions["redo"].layers[:-1]:
                layer.weight.abs_(), layer.bias.fill_(0.1)
            trainer.weights.online.get_submodule(last).bias[1] = -50
        learner.update()
        before, averages = network_of(trainer), learner.groups.state_dict()["network"]["mean_square"]
        learner._before_update()
        after = network_of(trainer)
        changed = {name: after[name] != before[name] for name in after if not after[name].equal(before[name])}
        assert set(changed) == {f"{last}.weight", f"{last}.bias", "head.hidden.0.weight"}
        assert changed[f"{last}.bias"].tolist() == [False, True, False, False]
        assert not after["head.hidden.0.weight"][:, 1::4].any() and after[f"{last}.bias"][1].abs() < 1
        mask = torch.cat([(after[name] != before[name]).flatten() for name in after])
        cleared = learner.groups.state_dict()["network"]["mean_square"]
        assert (cleared != averages).any() and (cleared != averages).sum() <= mask.sum()
        assert learner.averages.take()["redo/dormant"] == pytest.approx(1 / 20)


def test_a_bootstrapped_head_lasts_an_episode_and_learns_only_its_share(own):
    with trainer_for(*CARTPOLE, *command("bootstrapped", own), "learning.batch_size=1") as trainer:
        heads, changes = trainer.learner.extensions["heads"].head, 0
        while trainer.frames < 300:
            before, starts = heads.clone(), trainer.games.timestep.first
            trainer.step()
            assert not (heads != before).numpy()[~starts].any()
            changes += int((heads != before).sum())
        assert changes > 5 and 0.4 < trainer.replay.stored["mask"].float().mean() < 0.6

        batch, target = trainer.replay.sample(1), Particles(torch.zeros(1, 10), torch.ones(1, 10))
        _, losses = update.losses(trainer.learner, batch, target)
        (gradient,) = torch.autograd.grad(losses["train/loss"], trainer.weights.online.head.output.bias)
        assert gradient.view(2, 10)[batch.action[0]].ne(0).equal(batch.stored["mask"][0])


def test_retrace_is_the_papers_sum_across_lost_lives_and_time_limits(own):
    overrides = [*IMAGES, *command("retrace", own), "precision=fp32", "learning.start_frames=1e6"]
    overrides += ["exploration.initial_epsilon=0.5", "extensions.retrace.trace_decay=0.9"]
    with trainer_for(*overrides, emulators=Corridor) as trainer, torch.no_grad():
        history, chances = History(trainer.config), []
        for _ in range(100):
            step = trainer.games.timestep
            trainer.step()
            actions = trainer.actor.actions()
            history.rounds.append([step.frame, step.reward, step.continues, step.first, actions])
            greedy = trainer.action_values(trainer.actor.observation).argmax(-1).numpy()
            chances += (0.25 + 0.5 * (actions == greedy)).tolist()
        batch = trainer.replay.sample(200)
        found = trainer.learner.extensions["retrace"].bootstrap(batch).reward

        def q_and_policy(slot, later):
            q = trainer.weights.target(history.observation(slot, later)[None])[0, :, 0]
            return q, 0.025 + 0.95 * (torch.arange(2) == q.argmax())

        for slot, value in zip(batch.slot.tolist(), found, strict=True):
            total, factor = q_and_policy(slot, 0)[0][history.at(slot)[4]].clone(), 1.0
            for k in range(4):
                (q, policy), action = q_and_policy(slot, k), history.at(slot, k)[4]
                _, reward, continues, first, _ = history.at(slot, k + 1)
                if first:
                    break
                factor *= 0.99 * 0.9 * min(1, policy[action] / chances[slot + 2 * k]) if k else 1
                following = torch.dot(*q_and_policy(slot, k + 1)) if continues else 0
                total += factor * (min(max(reward, -1), 1) + 0.99 * following - q[action])
                if not continues:
                    break
            assert_close(value, total, atol=1e-5, rtol=0)


class Edits(Extension):
    def __init__(self, context, point, way):
        super().__init__(context)
        self.point, self.way = point, way
        self.edit("constructor")

    def edit(self, point):
        networks = self.context.weights.online, self.context.weights.target
        for network in networks[self.way == "target alone" :] * (point == self.point):
            layer = network.head.hidden[0]
            if self.way in ("in place", "target alone"):
                layer.bias.data.fill_(3.001)
            elif self.way == "assigned":
                layer.bias.data = torch.full_like(layer.bias, 3.001)
            else:
                layer.bias = torch.nn.Parameter(layer.bias)

    def before_update(self, updates):
        self.edit("before_update")

    def prepare(self, batch):
        self.edit("prepare")
        return batch

    def after_update(self):
        self.edit("after_update")


@pytest.fixture
def edits(monkeypatch):
    monkeypatch.setitem(sys.modules, "edits", sys.modules[__name__])
    common = [*CARTPOLE, "agent=dqn", "optimizer.lr=1e-5", "+extensions.edits._target_=edits.Edits"]
    return lambda point, way: [*common, f"+extensions.edits.point={point}", f"+extensions.edits.way='{way}'"]


@PRECISIONS
@pytest.mark.parametrize("way", ["in place", "assigned"])
@pytest.mark.parametrize("point", ["constructor", "before_update", "after_update"])
def test_an_edit_of_the_weights_is_what_is_trained(point, way, precision, edits):
    with trainer_for(*edits(point, way), precision) as trainer:
        step_until(trainer, 90)
        for name, state in trainer.weights.state_dict().items():
            assert_close(state["head.hidden.0.bias"], torch.full((16,), 3.001), atol=2e-4, rtol=0)
            assert (getattr(trainer.weights, name).head.hidden[0].bias - 3).abs().max() < 0.01


@pytest.mark.parametrize(
    ("point", "way", "cause"),
    [
        ("prepare", "in place", "edits a weight"),
        ("prepare", "target alone", "edits a weight"),
        ("before_update", "new", "in place"),
    ],
)
def test_an_edit_that_would_be_lost_is_refused(point, way, cause, edits):
    with pytest.raises(DistrlError, match=cause):
        distrl.check_agent(edits(point, way))


@PRECISIONS
@pytest.mark.parametrize("network", ["nature", "small", "patches", "padded", "spectral_impala", "mlp"])
def test_a_hook_on_any_layer_fires_in_the_loss_and_sees_its_own_output(network, precision):
    overrides = [f"network={network}", "agent=rainbow", "preset=smoke", "device=cpu", precision]
    overrides += [
        "learning.start_frames=80",
        "learning.batch_size=2",
        "network.hidden=[8]",
        "env.frame_size=44",
    ]
    with trainer_for(*overrides, emulators=Corridor) as trainer:
        online, seen = trainer.weights.online, {}
        layers = [layer for layer in online.modules() if hasattr(layer, "weight")]
        observation = torch.randint(256, (2, 4, 44, 44), dtype=torch.uint8)
        without_hooks = online.features(observation)
        for layer in layers:
            layer.register_forward_hook(
                lambda layer, _, output: seen.update({(layer, layer.training): output})
            )
        assert_close(online.features(observation), without_hooks, atol=0.05, rtol=0.05)
        step_until(trainer, 96)
        assert all(seen[layer, True].min() < 0 for layer in layers)  # No ReLU has overwritten it.
