"""A few real updates on made-up frames, small enough to run before every new run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from distrl.build import build_context
from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.learning.learner import Learner
from distrl.replay import Replay

BATCH = 5


class Rehearsal:
    """`device` is cpu, or meta: its tensors have no values, so whatever needs one fails as in a graph."""

    def __init__(self, config: Config, emulators: Emulators, device: str) -> None:
        config = replace(
            config,
            device=device,
            precision="fp32",
            num_envs=1,
            learning=replace(config.learning, batch_size=BATCH, block_updates=1),
            replay=replace(config.replay, capacity=2 * BATCH),
            imputation=replace(config.imputation, workers=0),
        )
        self.context = context = build_context(config, emulators)
        replay = Replay(config, emulators.frame_space, context.device, context.later_steps, context.schedules)
        self.learner = Learner(context, replay)
        space, rounds = emulators.frame_space, replay.frames.rounds
        most = 256 if space.dtype == np.uint8 else 1
        replay.frames.write(0, most * np.random.default_rng(0).random((rounds, 1, *space.shape)))
        one = torch.ones(1, device=device)
        for row in range(rounds):
            action = (one * (row % emulators.num_actions)).long()
            replay.add(one * (row % 2), one.bool(), one * row == 0, action)
        self.observation = replay.sample(BATCH).observation

    @torch.no_grad()
    def act(self, training: bool) -> Tensor:
        return self.context.action_values(self.context.statistics(self.observation, training), training)

    def captured_functions(self) -> list[Callable[[], object]]:
        targets = self.learner.targets
        return [
            partial(self.act, True),
            partial(self.act, False),
            targets.stage,
            targets.back_up,
            self.learner.fit,
        ]

    def modules(self) -> dict[str, nn.Module]:
        weights, extensions = self.context.weights, self.context.extensions
        modules = {"agent": self.context.agent, "network": weights.online, "fitted network": weights.fitted}
        return modules | {f"extensions.{name}": extension for name, extension in extensions.items()}
