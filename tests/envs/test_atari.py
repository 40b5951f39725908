import numpy as np
import pytest
from ale_py import ALEInterface, roms

from distrl.configs.games import ATARI_GAMES
from tests.envs.support import streams_for

NOOP, FIRE = 0, 1


def play_one_game(games, choose):
    timesteps = [games.timestep]
    while not timesteps[-1].last[0]:
        timesteps.append(games.step(np.array([choose(len(timesteps) - 1)])))
    return timesteps


@pytest.mark.parametrize("game", ATARI_GAMES)
@pytest.mark.thorough
def test_every_game_loads_and_steps(game):
    games = streams_for(f"game={game}", "env.max_noops=0")
    for action in range(games.emulators.num_actions):
        timestep = games.step(np.array([action]))
    assert timestep.frame.shape == (1, 84, 84)
    assert timestep.frame.any()


def test_a_lost_life_ends_the_return_and_the_game_plays_on():
    timesteps = play_one_game(streams_for("game=breakout"), lambda step: FIRE)
    assert sum(not timestep.continues[0] for timestep in timesteps) == 5
    assert sum(timestep.first[0] for timestep in timesteps) == 1


def test_the_sticky_protocol_has_no_life_loss_signal():
    timesteps = play_one_game(streams_for("game=breakout", "preset=sticky"), lambda step: FIRE)
    assert [timestep.continues[0] for timestep in timesteps] == [True] * (len(timesteps) - 1) + [False]


@pytest.mark.parametrize("game", ["breakout", "tennis", "bowling"])
def test_a_game_that_never_starts_is_cut_and_still_bootstraps(game):
    games = streams_for(f"game={game}", "env.max_game_frames=800")
    timesteps = play_one_game(games, lambda step: NOOP)
    assert len(timesteps) == 201
    assert all(timestep.continues[0] for timestep in timesteps)  # So nothing fired on our behalf.
    assert games.step(np.array([NOOP])).first[0]


def test_each_game_has_its_own_time_limit():
    games = streams_for("game=breakout", "env.max_game_frames=800", count=2)
    lengths, steps = [[], []], np.zeros(2, int)
    for _ in range(420):
        timestep = games.step(np.array([NOOP, FIRE]))
        steps = np.where(timestep.first, 0, steps + 1)
        for emulator in np.flatnonzero(timestep.last):
            lengths[emulator].append((steps[emulator], timestep.continues[emulator]))
    assert lengths[0] == [(200, True)] * 2
    assert len(lengths[1]) == 3 and all(length < 200 and not cut for length, cut in lengths[1])


def test_the_score_is_the_bare_emulators_over_all_lives():
    actions = np.random.default_rng(0).integers(6, size=5000)
    timesteps = play_one_game(streams_for("game=space_invaders", "env.max_noops=0"), actions.__getitem__)

    bare = ALEInterface()
    bare.setFloat("repeat_action_probability", 0)
    bare.loadROM(str(roms.get_rom_path("space_invaders")))
    bare.reset_game()
    score = sum(
        bare.act(bare.getMinimalActionSet()[action]) for action in actions[: len(timesteps) - 1].repeat(4)
    )
    assert bare.game_over()
    assert timesteps[-1].score[0] == score
    assert max(timestep.reward[0] for timestep in timesteps) > 1
    assert sum(not timestep.continues[0] for timestep in timesteps) == 3


@pytest.mark.parametrize("game", ["breakout", "qbert", "CartPole-v1"])
def test_replaying_the_log_resumes_exactly_across_reseeds(game):
    overrides = [f"game={game}", "env.max_game_frames=1400", "env.reseed_every_frames=100"]
    overrides += [] if game == "CartPole-v1" else ["env.sticky_actions=0.25"]
    rng = np.random.default_rng(0)
    games, resumed = streams_for(*overrides, count=2), streams_for(*overrides, count=2)

    def random_actions():
        return rng.integers(games.emulators.num_actions, size=2)

    while min(games.state_dict()["reseeds"]) < 1 or not games.timestep.last.any():  # The hardest moment.
        games.step(random_actions())
    resumed.load_state_dict(games.state_dict())

    assert resumed.resumed_exactly
    for _ in range(100):
        actions = random_actions()
        np.testing.assert_equal(resumed.step(actions), games.step(actions))
    assert resumed.state_dict() == games.state_dict()


def count_steps(games, monkeypatch):
    sent, send = [], games.emulators.send
    monkeypatch.setattr(games.emulators, "send", lambda actions: sent.append(actions) or send(actions))
    return sent


@pytest.mark.parametrize(
    ("setting", "skips"),
    [("game=breakout", True), ("game=seaquest", False), ("env.sticky_actions=0.25", False)],
)
def test_finished_episodes_are_not_replayed_if_the_emulator_forgets_them(setting, skips, monkeypatch):
    """Breakout's episodes are lost or cut. Seaquest keeps some of its memory past a reset."""
    games, resumed = (streams_for(setting, "env.max_game_frames=700", count=2) for _ in range(2))
    played = np.random.default_rng(0).integers(4, size=(800, 2))
    for actions in played[:600]:
        games.step(actions)
    sent = count_steps(resumed, monkeypatch)
    resumed.load_state_dict(games.state_dict())
    assert resumed.resumed_exactly and (len(sent) <= 175 if skips else len(sent) == 600)
    for actions in played[600:]:
        np.testing.assert_equal(resumed.step(actions), games.step(actions))
    assert resumed.state_dict() == games.state_dict()


def test_an_older_checkpoint_gets_its_episodes_counted_by_the_replay():
    games, resumed = (streams_for("env.max_game_frames=80", count=2) for _ in range(2))
    for _ in range(50):
        games.step(np.zeros(2, np.int64))
    state = games.state_dict()
    resumed.load_state_dict(state | {"episodes": [0, 0], "steps_into_episode": state["steps_since_seed"]})
    assert resumed.state_dict() == state and state["episodes"] == [2, 2]


def test_the_action_log_stays_bounded():
    games = streams_for("game=CartPole-v1", "env.reseed_every_frames=50", count=2)
    for _ in range(1000):
        games.step(np.zeros(2, np.int64))
    assert max(games.state_dict()["steps_since_seed"]) < 70
    assert len(games._actions) < 70


def test_neighbouring_seeds_share_no_emulator():
    frames = [streams_for("game=CartPole-v1", count=4, seed=seed).timestep.frame for seed in (0, 1)]
    assert len(np.unique(np.concatenate(frames), axis=0)) == 8
