"""Shrink and perturb (D'Oro et al. 2023; Schwarzer et al. 2023): forget, but keep the replay buffer."""

from torch import nn

from distrl.errors import BadArgument, require, unknown_name
from distrl.extensions.base import Context, Extension
from distrl.system.seeding import derive_seed


class Resets(Extension):
    """The modules named in `shrunk` keep the share `keep` of their weights. The rest are drawn afresh.

    A reset is left out if `until_frames` or `end_frames` would cut its period short. No reset follows
    `until_frames`, while they go on if a run is extended past `end_frames`.
    """

    def __init__(
        self,
        context: Context,
        every_updates: int,
        keep: float,
        shrunk: list[str],
        until_frames: int | None,
        end_frames: int | None = None,
        checks_names: bool = True,
    ) -> None:
        super().__init__(context)
        require(every_updates >= 1, f"every_updates must be at least 1, not {every_updates}")
        require(0 <= keep <= 1, f"keep must be from 0 to 1, not {keep}")
        if checks_names:
            _require_modules(shrunk, context)
        self.every_updates, self.keep, self.until_frames = every_updates, keep, until_frames
        self.end_frames = end_frames
        self.shrunk = tuple(f"{name}." for name in shrunk)

    def last_reset(self, updates: int) -> int:
        updates_by = self.context.config.schedule.updates_by
        if self.until_frames is not None:
            updates = max(min(updates, updates_by(self.until_frames) - self.every_updates), 0)
        last, end = updates - updates % self.every_updates, updates_by(self.end_frames or 0)
        return max(last - self.every_updates, 0) if last < end < last + self.every_updates else last

    def before_update(self, updates: int) -> None:
        if not 0 < updates == self.last_reset(updates):
            return
        context, weights = self.context, self.context.weights
        online, target = (
            context.drawn_afresh(derive_seed(context.config.seed, label, updates))
            for label in ("reset", "reset target")
        )
        with weights.editable():
            self._mix(weights.online, online.weights.online)
            self._mix(weights.target, target.weights.online)
        self._mix(nn.ModuleDict(context.extensions), nn.ModuleDict(online.extensions))
        context.clear_optimizer_state()

    def _mix(self, module: nn.Module, fresh: nn.Module) -> None:
        for (name, weight), drawn in zip(module.named_parameters(), fresh.parameters(), strict=True):
            if name.startswith(self.shrunk):
                weight.lerp_(drawn.to(weight.device), 1 - self.keep)
            else:
                weight.copy_(drawn)


def _require_modules(names: list[str], context: Context) -> None:
    modules = (context.weights.online, nn.ModuleDict(context.extensions))
    known = {name for module in modules for name, _ in module.named_modules() if name}
    # Later extensions are not built yet, and BBF's recipe names SPR's model even if that is taken out.
    unseen = {*context.config.extensions, "spr"} - known
    for name in names:
        if name not in known and name.partition(".")[0] not in unseen:
            raise BadArgument(f"shrunk: {unknown_name('module', name, known)}")
