"""Targets in blocks.

The target network is frozen between copies, so the targets of several updates take one large forward pass,
and SciPy can solve the next block while this one is learnt. Blocks and look-ahead are counted in updates,
never by what happens to be ready, so results depend neither on timing nor on the number of workers.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch

from distrl.extensions import Batch, Context
from distrl.hardware.graphs import Graphed
from distrl.imputation.pool import SolverPool
from distrl.maths import Particles
from distrl.maths.particles import back_up, equally_weighted
from distrl.replay import Replay
from distrl.seeding import derive_seed
from distrl.state import Held


class Targets:
    def __init__(self, context: Context, replay: Replay) -> None:
        self._context = context
        self._replay = replay
        config, device, solver = context.config, context.device, context.agent.solver
        learning, extensions = config.learning, context.extensions.values()
        self._target_moves = context.target_moves
        self._updates_per_copy = learning.updates_by(learning.start_frames + learning.target_every_frames)
        self._block_updates = math.gcd(learning.block_updates, context.longest_block)
        self._looks_ahead = solver is not None and context.longest_block > 1
        # A target network that is copied after every update would choose the online network's action.
        is_online = self._updates_per_copy == 1 and not (self._target_moves or config.network.noisy)
        self._chooser = context.weights.online if learning.double_q and not is_online else None

        # An update gets only the fields that it uses. They are copies, since the ring may overwrite a slot.
        self._fields = ["observation", "action", *["slot"] * config.replay.prioritized]
        if any(extension.overrides("losses", "priority") for extension in extensions):
            self._fields = list(Batch._fields)
        self._unused = torch.empty(0, device=device)
        self._staged = Held(device)  # A block that has been sampled but not yet imputed.
        self._block = Held(device)  # The block being learnt.
        self._is_staged = False
        self._rows = torch.arange(learning.batch_size, device=device)  # The block's rows for the next update.
        self._size = self._block_updates * learning.batch_size

        self._pool = None if solver is None else SolverPool(solver, int(config.imputation.workers))
        self._solved = torch.zeros(self._size, context.agent.num_statistics, device=device)
        self._graphed_stage = Graphed(self.stage, device, config.cuda_graphs)
        self._frame_moves = replay.frames.moves
        self._graphed_back_up = Graphed(self.back_up, device, config.cuda_graphs)

    def follows_a_copy(self, updates: int) -> bool:
        return not self._target_moves and updates % self._updates_per_copy == 0

    def prepare(self, updates: int) -> None:
        """Makes `next_batch` ready for the update that follows `updates` earlier ones."""
        if updates % self._block_updates:
            return
        if not self._is_staged:
            self._start_block(updates)
        if self._pool is not None:
            self._solved.copy_(torch.from_numpy(self._pool.collect()))
        self._graphed_back_up(derive_seed(self._context.config.seed, "back up", updates))
        self._is_staged = False
        if self._looks_ahead and not self.follows_a_copy(updates + self._block_updates):
            self._start_block(updates + self._block_updates)

    @torch.no_grad()
    def stage(self) -> None:
        replay, context = self._replay, self._context
        sampled = replay.sample(self._size)
        later = replay.later_steps(sampled.slot) if context.later_steps else [self._unused] * 3
        batch = Batch(*sampled, *later)
        for extension in context.extensions.values():
            batch = extension.prepare(batch)
        reward, statistics = context.bootstrap(batch, self._chooser)
        kept = {name: getattr(batch, name) for name in self._fields}
        self._staged.write(
            kept | {"bootstrap_reward": reward, "discount": batch.discount, "statistics": statistics}
        )

    @torch.no_grad()
    def back_up(self) -> None:
        agent, staged = self._context.agent, self._staged
        imputed = agent.impute(staged["statistics"]) if self._pool is None else equally_weighted(self._solved)
        for name, values in agent.diagnose(staged["statistics"], imputed).items():
            self._context.log(name, values)
        values, weights = torch.broadcast_tensors(
            *back_up(imputed, staged["bootstrap_reward"], staged["discount"])
        )
        # Looking ahead overwrites the staged block while this one is learnt.
        kept = {name: staged[name] for name in self._fields if self._looks_ahead}
        self._block.write(kept | {"target": torch.stack([values, weights], 1).float()})
        if self._block_updates > 1:
            torch.arange(len(self._rows), out=self._rows)

    def next_batch(self) -> tuple[Batch, Particles]:
        source = self._block if self._looks_ahead else self._staged
        fields = {name: source[name] for name in self._fields} | {"target": self._block["target"]}
        if self._block_updates > 1:
            fields |= {
                name: field.index_select(0, self._rows) for name, field in fields.items() if len(field)
            }
            self._rows += len(self._rows)
        batch = Batch(*(fields.get(name, self._unused) for name in Batch._fields))
        return batch, Particles(*fields["target"].unbind(1))

    def state_dict(self) -> dict[str, Any]:
        # A block of one update is spent by then, and its observations would only take space.
        is_spent = self._block_updates == 1 and not self._is_staged
        staged, block = ({}, {}) if is_spent else (dict(self._staged), dict(self._block))
        return {"is_staged": self._is_staged, "staged": staged, "block": block, "rows": self._rows}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._is_staged and self._pool is not None:
            self._pool.collect()
        self._staged.write(state["staged"])
        self._block.write(state["block"])
        self._rows.copy_(state["rows"])
        self._is_staged = state["is_staged"]
        if self._is_staged:
            self._submit()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _start_block(self, updates: int) -> None:
        if self._frame_moves != self._replay.frames.moves:
            self._frame_moves = self._replay.frames.moves
            self._graphed_stage.start_again()
        self._graphed_stage(derive_seed(self._context.config.seed, "stage", updates))
        self._is_staged = True
        self._submit()

    def _submit(self) -> None:
        if self._pool is not None:
            self._pool.submit(self._staged["statistics"].cpu().double().numpy())
