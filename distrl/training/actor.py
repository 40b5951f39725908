"""Choosing ε-greedy actions for several environments at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import Emulators, Timestep
from distrl.extensions import Choice
from distrl.system.state import Held, TensorState
from distrl.training.graphs import Graphed
from distrl.training.learner import Learner


class Actor(TensorState):
    def __init__(
        self,
        action_values: Callable[[Tensor], Tensor],
        emulators: Emulators,
        config: Config,
        learner: Learner | None = None,
        capture: bool = True,
    ) -> None:
        self._action_values = action_values
        self._learner = learner  # In training, its extensions take part.
        self._num_actions = emulators.num_actions
        self._blanks_lost_lives = config.blanks_lost_lives
        count, space, device = emulators.count, emulators.frame_space, torch.device(config.device)
        self._frame = _Mirrored(torch.from_numpy(np.zeros((count, *space.shape), space.dtype)), device)
        self._signals = _Mirrored(torch.zeros(4, count), device)
        self._action = _Mirrored(torch.zeros(count, dtype=torch.int64), device)
        self.observation = self._frame.device.new_zeros(count, config.env.frame_stack, *space.shape)
        self._stored: Held[dict[str, Tensor]] = Held(count, device)
        self._stored.value = {}
        self._graphed_act = Graphed(self.act, device, capture and config.cuda_graphs)

    def choose(self, timestep: Timestep, epsilon: float, seed: int) -> np.ndarray:
        self._frame.array[:] = timestep.frame
        self._signals.array[:3] = timestep.reward, timestep.continues, timestep.first
        self._signals.array[3] = epsilon
        self._frame.upload()
        self._signals.upload()
        self._graphed_act(seed)
        self._action.download()
        return self.actions()

    def actions(self) -> np.ndarray:
        """Returns the latest choice."""
        return self._action.array.copy()

    @torch.no_grad()
    def act(self) -> None:
        frame, epsilon = self._frame.device, self._signals.device[3]
        continues, first = self._signals.device[1:3].bool()
        goes_on = ~first & continues if self._blanks_lost_lives else ~first
        earlier = self.observation[:, 1:] * goes_on.view(-1, *[1] * frame.dim())
        torch.cat([earlier, frame[:, None]], 1, out=self.observation)
        if self._learner is not None:
            self._learner.start_episodes(first)
        values = self._action_values(self.observation)
        greedy = values.argmax(-1)
        explores = torch.rand_like(epsilon) < epsilon
        torch.where(explores, torch.randint_like(greedy, self._num_actions), greedy, out=self._action.device)
        if self._learner and (stored := self._learner.to_store(Choice(values, self._action.device, epsilon))):
            self._stored.write(stored)

    def played(self) -> tuple[Tensor, Tensor, Tensor, Tensor, dict[str, Tensor]]:
        """Returns the latest step on the device, as `Source.add` takes it."""
        continues, first = self._signals.device[1:3].bool()
        return self._signals.device[0], continues, first, self._action.device, self._stored.value

    def state_dict(self) -> dict[str, Any]:
        return {"observation": self.observation}


class _Mirrored:
    """Pairs a tensor on the device with a pinned one on the host, and copies between them.

    On a CPU the two are one tensor, and copying does nothing.
    """

    def __init__(self, tensor: Tensor, device: torch.device) -> None:
        self._host = tensor.pin_memory() if device.type == "cuda" else tensor
        self.array = self._host.numpy()
        self.device = self._host.to(device)

    def upload(self) -> None:
        self.device.copy_(self._host, non_blocking=True)

    def download(self) -> None:
        """Waits for the device, after which the host may also write to whatever it has uploaded."""
        self._host.copy_(self.device)
