import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from distrl.configs.schema import Config, ReplayConfig
from distrl.replay import Replay

CPU = torch.device("cpu")
STAMP = Box(0, 1e6, (2,), np.float32)  # Each frame is (game, time), both counted from 1.


def play(rng, first_game):
    """Endless games of 1 to 6 steps, with lost lives and both kinds of end."""
    for game in range(first_game, first_game + 1000):
        length, terminates = rng.integers(1, 7), rng.random() < 0.5
        for time in range(length + 1):
            continues = not terminates if time == length else time == 0 or rng.random() < 0.8
            yield {
                "frame": [float(game), time + 1.0],
                "reward": float(rng.integers(-2, 3)) if time else 0.0,
                "continues": bool(continues),
                "first": time == 0,
                "action": int(rng.integers(6)),
            }


def naive_stack(history, index, blanks):
    game, time = history[index]["frame"]
    stack, is_blank = [], False
    for back in range(4):
        is_blank |= back >= time
        stack.insert(0, [0.0, 0.0] if is_blank else [game, time - back])
        is_blank = is_blank or (blanks and not history[index - back]["continues"])
    return stack


def naive_transition(history, index, n_step, blanks):
    reward, discount, end = 0.0, 1.0, index
    while end - index < n_step and not history[end + 1]["first"] and discount:
        end += 1
        reward += discount * min(max(history[end]["reward"], -1), 1)
        discount *= 0.5 * history[end]["continues"]
    return [
        naive_stack(history, index, blanks),
        history[index]["action"],
        reward,
        discount,
        naive_stack(history, end, blanks),
    ]


@pytest.mark.parametrize("n_step", [1, 3])
@pytest.mark.parametrize("envs", [1, 3])
@pytest.mark.parametrize("blanks", [False, True])
def test_after_every_insert_the_samples_are_exactly_a_naive_lists(envs, n_step, blanks):
    config = Config(num_envs=envs, replay=ReplayConfig(capacity=11, n_step=n_step))
    config.learning.discount, config.env.life_loss_blanks_stack = 0.5, blanks
    replay = Replay(config, STAMP, CPU)
    rng = np.random.default_rng(envs + n_step)
    players = [play(rng, 1 + 1000 * env) for env in range(envs)]
    histories = [[] for _ in players]
    checked = 0
    for count in range(1, 4 * replay.frames.rounds):
        for history, player in zip(histories, players, strict=True):
            history.append(next(player))
        row = {key: torch.tensor([history[-1][key] for history in histories]) for key in histories[0][0]}
        replay.frames.write(count - 1, row.pop("frame")[None].numpy())
        replay.add(**row)

        end = count - n_step
        expected = {
            str(naive_transition(history, index, n_step, blanks))
            for history in histories
            for index in range(max(end - math.ceil(11 / envs), 0), max(end, 0))
            if not history[index + 1]["first"]
        }
        if expected:
            rows = zip(*(field.tolist() for field in replay.sample(400)[:5]), strict=True)
            assert {str(list(row)) for row in rows} == expected
            checked += 1
    assert checked > 2 * replay.frames.rounds
