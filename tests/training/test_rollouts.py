"""PQN's source and its λ-return, against a slow enumeration of what was played."""

import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from torch.testing import assert_close

import distrl
from distrl.configs.compose import compose_config
from distrl.envs.emulators import Outcome
from distrl.errors import DistrlError
from distrl.maths import Particles, particles
from distrl.maths.traces import lambda_return
from distrl.runs.trials.memory import footprint
from distrl.training.auto import resolve_auto
from tests.support import Corridor, Scripted, assert_same_run, network_of, step_until, trainer_for
from tests.training.textbook import History

STEPS, ENVS, DECAY, DISCOUNT = 7, 4, 0.6, 0.99
CORRIDOR = [
    *(
        "recipe=pqn",
        "preset=smoke",
        "device=cpu",
        "precision=fp32",
        "network=mlp",
        "network.torso.widths=[8]",
    ),
    *("network.hidden=[8]", "env.frame_size=8", "imputation.workers=0", "learning.start_frames=1"),
    *(f"num_envs={ENVS}", f"rollout.steps={STEPS}", f"rollout.trace_decay={DECAY}"),
]
CARTPOLE = [
    *(
        "recipe=pqn",
        "game=CartPole-v1",
        "device=cpu",
        "num_envs=4",
        "rollout.steps=8",
        "rollout.minibatches=2",
    ),
    *(
        "network.torso.widths=[8]",
        "network.hidden=[8]",
        "imputation.workers=0",
        "eval.episodes=1",
        "frames=200",
    ),
]


class ShortCorridor(Corridor):
    time_limit = 5


def rollouts(*overrides, count=6):
    """For each rollout: what was played, its slots, and the learner with its targets ready."""
    with trainer_for(*CORRIDOR, *overrides, emulators=ShortCorridor) as trainer:
        history, learner = History(trainer.config), trainer.learner
        for _ in range(count * STEPS + 1):
            step = trainer.games.timestep
            trainer.config.learning.start_frames = 2**40  # So that this step only plays.
            trainer.step()
            history.rounds.append(
                [step.frame, step.reward, step.continues, step.first, trainer.actor.actions()]
            )
            if trainer.rounds > 1 and trainer.rounds % STEPS == 1:
                learner.blocks.prepare(0)
                first = (trainer.rounds - 1 - STEPS) * ENVS
                yield history, range(first, first + STEPS * ENVS), learner


def next_particles(learner, observation):
    statistics = learner.weights.online(observation[None])[0].detach()
    return learner.agent.impute(statistics[learner.agent.mean(statistics).argmax()])


def enumerated(history, slot, rows_left, learner):
    """Σ_n w_n × the law of R_n + D_n Z(s_{t+n}), a term at a time."""
    values, weights, earned, scale, chance = [], [], 0.0, 1.0, 1.0
    for n in range(1, rows_left + 1):
        _, reward, continues, _, _ = history.at(slot, n)
        earned, scale = earned + scale * min(max(reward, -1), 1), scale * DISCOUNT * continues
        is_last = n == rows_left or history.at(slot, n + 1)[3]
        following = next_particles(learner, history.observation(slot, n))
        values.append(float(earned) + float(scale) * following.values)
        weights.append(chance * (1 if is_last else 1 - DECAY) * following.weights)
        chance *= DECAY
        if is_last:
            break
    return Particles(torch.cat(values), torch.cat(weights))


def pengs_return(history, slot, rows_left, learner):
    _, reward, continues, _, _ = history.at(slot, 1)
    value = learner.agent.mean(learner.weights.online(history.observation(slot, 1)[None])).max().item()
    if rows_left > 1 and not history.at(slot, 2)[3]:
        value = (1 - DECAY) * value + DECAY * pengs_return(history, slot + ENVS, rows_left - 1, learner)
    return min(max(reward, -1), 1) + DISCOUNT * continues * value


def fingerprint(target):
    """Values of the characteristic function, which two distributions share only if they are the same."""
    angles = torch.tensor([0.3, 1, 3])[:, None] * target.values
    return (torch.cat([angles.cos(), angles.sin()]) * target.weights).sum(-1)


@pytest.mark.parametrize(
    "agent", ["dqn", "c51", "s51", "qr_dqn_1", "hl_gauss", "er_dqn imputation=closed_form"]
)
def test_the_target_is_the_mixture_of_n_step_returns_and_its_mean_is_pqns(agent, monkeypatch):
    monkeypatch.setattr("distrl.replay.rollout.ROWS_AT_ONCE", 5)
    endings = set()
    for history, slots, learner in rollouts(*f"agent={agent}".split(), "rollout.draws=null"):
        batch, targets = learner.blocks._staged.value.batch, learner.blocks._block.value.target
        counts = learner.source._is_transition(batch.slot)
        for row, slot in enumerate(slots):
            assert counts[row] != history.at(slot, 1)[3]  # The step between two episodes is no transition.
            if not counts[row]:
                continue
            rows_left, target = STEPS - row // ENVS, Particles(*targets[row])
            assert torch.equal(batch.observation[row], history.observation(slot))
            assert_close(
                fingerprint(target),
                fingerprint(enumerated(history, slot, rows_left, learner)),
                atol=2e-4,
                rtol=0,
            )
            assert particles.mean(target).item() == pytest.approx(
                pengs_return(history, slot, rows_left, learner), abs=2e-4
            )
            if rows_left > 1:
                endings.add((bool(history.at(slot, 1)[2]), bool(history.at(slot, 2)[3])))
    # A lost life, a termination, a time limit and a plain step have all been met.
    assert len(endings) == 4


def test_without_a_trace_it_is_the_one_step_target():
    for history, slots, learner in rollouts("agent=c51", "rollout.trace_decay=0", count=2):
        for slot, found in zip(slots, learner.blocks._block.value.target, strict=True):
            if history.at(slot, 1)[3]:
                continue
            reward, discount, following = history.transition(slot, 1, DISCOUNT)
            values, weights = next_particles(learner, following)
            assert_close(found, torch.stack([reward + discount * values, weights]))


@pytest.mark.parametrize("draws", [1, 3])
def test_drawn_terms_average_to_the_whole_mixture(draws):
    one_step, reward = Particles(torch.randn(5, 1, 2), torch.full((5, 1, 2), 0.5)), torch.randn(5, 1)
    discount, trace = (
        torch.tensor([[0.9], [0], [0.9], [0.9], [0.9]]),
        torch.tensor([[0.7], [0.7], [0.7], [0.7], [0]]),
    )
    exact = lambda_return(one_step, reward, discount, trace, None)
    many = [one.expand(5, 4000, *one.shape[2:]) for one in (*one_step, reward, discount, trace)]
    drawn = lambda_return(Particles(*many[:2]), *many[2:], draws)
    assert drawn.values.shape == (5, 4000, 2 * draws)
    for row in range(5):
        pooled = Particles(drawn.values[row].flatten(), drawn.weights[row].flatten() / 4000)
        assert_close(
            fingerprint(pooled), fingerprint(Particles(*(one[row, 0] for one in exact))), atol=0.04, rtol=0
        )


def test_each_epoch_learns_every_transition_once():
    with trainer_for(*CARTPOLE, "agent=dqn", "rollout.epochs=3") as trainer:
        seen, loss_weights = [], trainer.replay.loss_weights
        trainer.replay.loss_weights = lambda batch: seen.append(batch.slot) or loss_weights(batch)
        step_until(trainer, 32)
        assert not seen
        step_until(trainer, 36)
        epochs = torch.cat(seen).view(3, 32)
        assert epochs.sort().values.tolist() == [list(range(32))] * 3 and not epochs[0].equal(epochs[1])


class Coins(Scripted):
    """Three steps, each of which pays 0 or 1 with equal chance, so the return is binomial."""

    num_actions = 1
    frame_space = Box(0, 1, (4,), np.float32)

    def __init__(self, config):
        self.count, self.random = config.num_envs, np.random.default_rng(0)

    def reset(self, mask, seeds):
        self.time = np.zeros(self.count, int)
        return np.eye(4, dtype=np.float32)[self.time], np.zeros(self.count)

    def step(self, actions):
        self.time, never = (self.time + 1) % 4, np.zeros(self.count, bool)
        reward = self.random.integers(2, size=self.count).astype(np.float32)
        return Outcome(np.eye(4, dtype=np.float32)[self.time], reward, self.time == 3, never, 0 * reward)


BINOMIAL = Particles(torch.arange(4.0), torch.tensor([math.comb(3, heads) / 8 for heads in range(4)]))


@pytest.mark.parametrize(
    "agent",
    [
        "c51 agent.num_atoms=4 agent.min_return=0 agent.max_return=3",
        "qr_dqn_0 agent.num_quantiles=8",
        "er_dqn imputation=closed_form",
    ],
)
@pytest.mark.thorough
def test_it_learns_a_known_distribution_of_returns(agent):
    overrides = [*CARTPOLE, *f"agent={agent}".split(), "learning.discount=1", "learning.reward_scale=1"]
    overrides += [
        "num_envs=64",
        "frames=60000",
        "rollout.trace_decay=0.5",
        "optimizer.lr=0.03",
        "rollout.epochs=2",
    ]
    with trainer_for(*overrides, "env.reseed_every_frames=1e9", emulators=Coins) as trainer, torch.no_grad():
        with torch.enable_grad():
            step_until(trainer, 60000)
        statistics = trainer.weights.online(torch.eye(4)[:1, None])[0, 0]
        if agent.startswith("er_dqn"):
            errors = BINOMIAL.values - statistics[:, None]
            slopes = (trainer.agent.taus[:, None] - (errors < 0).float()).abs() * BINOMIAL.weights
            assert ((slopes * errors).sum(1) / slopes.sum(1)).abs().max() < 0.1  # Each expectile's own error.
        else:
            assert_close(
                fingerprint(trainer.agent.impute(statistics)), fingerprint(BINOMIAL), atol=0.1, rtol=0
            )


@pytest.mark.parametrize("agent", ["pqn", "er_dqn", "iqn", "fqf"])
@pytest.mark.thorough("er_dqn")
def test_a_run_resumes_bit_for_bit_in_mid_rollout(agent, tmp_path):
    command = [*CARTPOLE, f"agent={agent}"]
    whole = distrl.train([*command, f"run_dir={tmp_path}/whole", "eval.every_frames=84"])

    def stop(result):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        distrl.train([*command, f"run_dir={tmp_path}/run", "eval.every_frames=84"], on_evaluation=stop)
    assert_same_run(distrl.train([f"run_dir={tmp_path}/run"]), whole)
    with pytest.raises(DistrlError, match="ends learning"):  # Its learning rate has reached 0.
        distrl.train([f"run_dir={whole}", "frames=400"])


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("agent=double_dqn", "no target network"),
        ("agent=munchausen_dqn", "λ-return"),
        ("agent=c51 replay.prioritized=true", "every transition"),
        ("agent=c51 rollout.minibatches=5", "must divide"),
        ("agent=c51 learning.batch_size=7", "rollout.steps"),
        ("agent=c51 replay.n_step=3", "rollout.steps"),
    ],
)
def test_what_makes_no_sense_with_rollouts_is_refused(overrides, cause):
    with pytest.raises(DistrlError, match=cause):
        distrl.check_agent([*CARTPOLE, *overrides.split()])


@pytest.mark.parametrize("example", ["reward_prediction", "spread_bonus"])
def test_extensions_work_with_rollouts(example, own):
    (own / f"pqn_{example}.yaml").write_text(f"defaults: [pqn, {example}]")
    distrl.check_agent([*CARTPOLE, "agent=qr_dqn_1", f"recipe={own}/pqn_{example}.yaml"])


def test_the_game_chooses_the_papers_sizes():
    games = {
        "pong": (200_000_000, 128),
        "MinAtar/Breakout-v1": (10_000_000, 128),
        "CartPole-v1": (500_000, 128),
    }
    for game, expected in games.items():
        config = compose_config(["agent=c51", "recipe=pqn", f"game={game}"])
        assert (config.frames, config.schedule.batch_size) == expected


def test_a_return_that_an_extension_gives_as_its_reward_is_not_summed_along_the_trace(own):
    (own / "pqn_retrace.yaml").write_text("defaults: [pqn, retrace]")
    overrides = [*CARTPOLE, "agent=dqn", f"recipe={own}/pqn_retrace.yaml", "learning.start_frames=48"]
    with trainer_for(*overrides, "network.zero_output=true") as trainer:
        step_until(trainer, 80)
        means = particles.mean(Particles(*trainer.learner.blocks._block.value.target.unbind(1)))
    assert 0.5 < means.max() <= 0.1 * (8 + 12)  # No return has more rewards than a rollout and a trace.


def test_a_users_own_encoder_keeps_its_first_weights(own):
    overrides = ["agent=pqn", "game=CartPole-v1", "device=cpu", f"network={own}/normed_mlp.yaml"]
    with trainer_for(*overrides, "network.he_normal=true") as he, trainer_for(*overrides) as plain:
        first, second = network_of(he), network_of(plain)
    assert first["torso.1.weight"].equal(second["torso.1.weight"]) and not first["head.hidden.0.bias"].any()


def test_the_memory_estimate_counts_the_whole_mixture():
    command = ["agent=qr_dqn_1", "recipe=pqn", "game=CartPole-v1", "device=cpu", "rollout.steps=512"]
    config = resolve_auto(compose_config([*command, "rollout.draws=null"]))
    assert footprint(config).memory > 512 * 32 * 512 * 200 * 2 * 4 * 2  # A block's targets, and their copy.


def test_the_memory_estimate_counts_the_activations_of_only_a_part_of_a_rollout():
    config = resolve_auto(compose_config(["agent=pqn", "network=hadamax", "device=cpu"]))
    assert footprint(config).memory < 6e9  # Those of all 4,096 transitions would take over 20 GB.


def test_a_users_agent_may_have_a_scheduled_learning_rate_under_adam(own):
    distrl.check_agent(
        [f"agent={own / 'mmd_dqn.yaml'}", "recipe=pqn", "game=CartPole-v1", "optimizer.name=adam"]
    )
