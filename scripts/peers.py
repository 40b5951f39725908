"""Other libraries' agents, set to our batch, emulators and ratio of updates, for `speed.py`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import ale_py
import gymnasium
from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack
from tianshou.algorithm import RainbowDQN
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, PrioritizedVectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.env.atari.atari_network import RainbowNet
from tianshou.env.atari.atari_wrapper import wrap_deepmind
from tianshou.utils.torch_utils import policy_within_training_step

gymnasium.register_envs(ale_py)


class Peer(Protocol):
    def advance(self) -> int:
        """Makes ten updates, and returns the frames played."""


class StableBaselines:
    def __init__(self, algorithm: Any, game: str, device: str) -> None:
        self._model = algorithm(
            "CnnPolicy",
            VecFrameStack(make_atari_env(_gymnasium_id(game), n_envs=8, seed=0), 4),
            buffer_size=20_000,
            learning_starts=400,
            batch_size=32,
            train_freq=1,
            gradient_steps=2,
            target_update_interval=10_000,
            exploration_initial_eps=0.1,
            exploration_final_eps=0.1,
            device=device,
        ).learn(480)

    def advance(self) -> int:
        self._model.learn(40, reset_num_timesteps=False)
        return 160


class TianshouRainbow:
    def __init__(self, game: str, device: str) -> None:
        envs = DummyVectorEnv([lambda: wrap_deepmind(gymnasium.make(_gymnasium_id(game)))] * 8)
        actions = envs.action_space[0]
        self._algorithm = RainbowDQN(
            policy=C51Policy(RainbowNet(c=4, h=84, w=84, action_shape=[actions.n]), actions),
            optim=AdamOptimizerFactory(lr=6.25e-5),
            n_step_return_horizon=3,
            target_update_freq=2_000,
        ).to(device)
        self._replay = PrioritizedVectorReplayBuffer(
            20_000, 8, alpha=0.5, beta=0.4, ignore_obs_next=True, save_only_last_obs=True, stack_num=4
        )
        self._collector = Collector(self._algorithm, envs, self._replay)
        self._collector.collect(n_step=400, random=True, reset_before_collect=True)

    def advance(self) -> int:
        with policy_within_training_step(self._algorithm.policy):
            for _ in range(5):
                self._collector.collect(n_step=8)
                for _ in range(2):
                    self._algorithm.update(self._replay, 32)
        return 160


def _gymnasium_id(game: str) -> str:
    return f"{game.title().replace('_', '')}NoFrameskip-v4"


PEERS: dict[str, Callable[[str, str], Peer]] = {
    "SB3 DQN": partial(StableBaselines, DQN),
    "SB3-Contrib QR-DQN": partial(StableBaselines, QRDQN),
    "Tianshou Rainbow": TianshouRainbow,
}
