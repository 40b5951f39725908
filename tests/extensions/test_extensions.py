import copy

import pytest
import torch
from torch.nn.functional import pad
from torch.testing import assert_close

import distrl
from distrl.configs.compose import compose_config
from distrl.extensions import Extension
from distrl.policy import calibration, playback
from tests.support import CARTPOLE, Corridor, network_of, step_until, trainer_for

SMALL = ["preset=smoke", "device=cpu", "precision=fp32", "env.frame_size=36", "learning.start_frames=96"]


def test_augmentation_shifts_a_whole_stack_by_up_to_4_and_repeats_the_edge():
    with trainer_for(*SMALL, "agent=drq", emulators=Corridor) as trainer:
        augmentation = trainer.learner.extensions["augmentation"]
    image = torch.randint(1, 256, (4, 12, 12), dtype=torch.uint8)
    padded = pad(image / 255, (4, 4, 4, 4), "replicate")
    crops = torch.stack([padded[:, y : y + 12, x : x + 12] for y in range(9) for x in range(9)])
    ratios = (augmentation.augment(image.expand(1000, -1, -1, -1))[:, None] / crops).flatten(2)
    matches = ratios.amax(-1) - ratios.amin(-1) < 1e-5
    assert matches.sum(1).eq(1).all() and matches.any(0).all()
    gains = ratios[matches][:, 0]
    assert (gains.min().item(), gains.max().item()) == pytest.approx((0.9, 1.1), abs=1e-5)
    assert gains.std().item() == pytest.approx(0.048, abs=0.004)


@pytest.mark.parametrize(
    ("updates", "n", "discount"),
    [
        (0, 10, 0.97),
        (5_000, 5, 1 - 0.03 * 0.1**0.5),
        (10_000, 3, 0.997),
        (39_999, 3, 0.997),
        (40_000, 10, 0.97),
    ],
)
def test_bbfs_schedules_start_again_at_a_reset(updates, n, discount):
    papers = [f"extensions.{name}.over_updates=10000" for name in ("n_step", "discount")]
    with trainer_for(
        *SMALL, "agent=bbf", *papers, "extensions.resets.every_updates=40000", emulators=Corridor
    ) as trainer:
        for name in ("n_step", "discount"):
            trainer.learner.extensions[name].before_update(updates)
        found = [trainer.learner.schedules[key].item() for key in ("replay.n_step", "learning.discount")]
    assert found == pytest.approx([n, discount])


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "sgd"])
def test_a_scheduled_rate_reaches_the_optimiser(optimizer, tmp_path):
    anneal = (
        "{_target_: distrl.extensions.Anneal, key: optimizer.lr, final: 0.0, over_updates: 4, shape: linear}"
    )
    (tmp_path / "fading.yaml").write_text(f"extensions: {{rate: {anneal}}}")
    overrides = [
        *CARTPOLE,
        "agent=dqn",
        f"optimizer.name={optimizer}",
        "num_envs=4",
        "learning.update_every_frames=4",
    ]
    with (
        trainer_for(*overrides, f"recipe={tmp_path}/fading.yaml") as fading,
        trainer_for(*overrides) as constant,
    ):
        moves = []
        for frames in (64, 68, 76, 80, 100):
            for trainer in (fading, constant):
                before = network_of(trainer)["head.output.bias"]
                step_until(trainer, frames)
                moves.append((network_of(trainer)["head.output.bias"] - before).norm().item())
    assert [ours / theirs for ours, theirs in zip(moves[::2], moves[1::2], strict=True)] == pytest.approx(
        [1, 0.75, 0.375, 0, 0], abs=0.1
    )
    assert moves[-2] == 0


@pytest.mark.parametrize(("in_a_row", "resets"), [(2, 3), (8, 18)])
def test_bbf_leaves_out_a_reset_that_the_run_would_cut_short(in_a_row, resets):
    config = compose_config(["agent=bbf", f"learning.updates_in_a_row={in_a_row}"])
    narrow = [
        "network.torso.channels=[2,2,2]",
        "network.hidden=[4]",
        "env.frame_size=16",
        "replay.capacity=99",
    ]
    with trainer_for(
        "agent=bbf", "device=cpu", f"learning.updates_in_a_row={in_a_row}", *narrow, emulators=Corridor
    ) as trainer:
        last = trainer.learner.extensions["resets"].last_reset(config.learning.updates_by(config.frames))
    assert last == resets * 40_000


@torch.no_grad()
def test_a_reset_shrinks_the_encoder_and_the_model_and_draws_the_rest_afresh():
    with trainer_for(*SMALL, "agent=bbf", emulators=Corridor) as trainer:
        with torch.enable_grad():
            step_until(trainer, 200)
        context, replay = trainer.learner, copy.deepcopy(trainer.replay.state_dict())
        modules = {"online": context.weights.online, "target": context.weights.target}
        modules = torch.nn.ModuleDict(modules | {"spr": context.extensions["spr"]})
        for weight in modules.parameters():
            weight.fill_(100)
        context.extensions["resets"].before_update(29)
        assert all(weight.eq(100).all() for weight in modules.parameters())
        context.extensions["resets"].before_update(30)
        for name, weight in modules.named_parameters():
            kept = 50 if ".torso." in name or ".transition." in name else 0
            assert (weight - kept).abs().max() < 1, name
            assert weight.dim() == 1 or weight.std() > 0, name
        assert not torch.equal(*(modules[name].head.hidden[0].weight for name in ("online", "target")))
        assert not any(state.any() for state in trainer.learner.groups.state_dict()["network"].values())
        assert_close(trainer.replay.state_dict(), replay)


def test_a_policy_is_calibrated_with_the_discount_that_it_last_learnt(tmp_path, monkeypatch):
    short = ["frames=320", "learning.update_every_frames=16", "eval.episodes=1", "env.max_game_frames=40"]
    policy = distrl.load_policy(distrl.train([*SMALL, "agent=bbf", *short, f"run_dir={tmp_path}"]))
    monkeypatch.setattr(calibration, "calibrate", lambda config, *_: config.learning.discount)
    assert playback.calibrate(policy, 0) == pytest.approx(0.997)


def test_a_loss_sees_the_games_reward_and_not_munchausens():
    class Watcher(Extension):
        def losses(self, update):
            seen.append((self.training, update.batch.reward.unique().tolist()))
            return {}

    with trainer_for(*CARTPOLE, "agent=munchausen_dqn", "replay.n_step=1") as trainer:
        seen, watcher = [], Watcher(trainer.learner)
        trainer.learner.extensions["watcher"] = watcher
        trainer.learner.learn_from(trainer.replay)
        step_until(trainer, 90)
    assert seen and all(one == (True, [1]) for one in seen) and not watcher.training


def test_munchausens_backup_stages_only_the_fields_that_earlier_checkpoints_hold():
    arguments = {"_target_": "distrl.extensions.Munchausen", "temperature": 0.03, "scale": 0.9}
    arguments |= {"least_bonus": -1.0, "online_bonus": False}
    added = [f"+extensions.soft.{name}={value}" for name, value in arguments.items()]
    with trainer_for(*CARTPOLE, "agent=qr_dqn_1", *added) as trainer:
        step_until(trainer, 72)
        staged = trainer.state_dict()["learner"]["targets"]["staged"]
    assert set(staged) == {"observation", "action", "bootstrap_reward", "discount", "statistics"}
