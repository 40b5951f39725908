"""A schedule for the learning rate, the discount or n."""

from distrl.errors import require
from distrl.extensions.base import Context, Extension
from distrl.extensions.resets import Resets


class Anneal(Extension):
    """Takes `key` from its configured value to `final`, and starts again at each reset.

    A geometric schedule multiplies by the same factor at every update: for the discount γ, it is 1 − γ.
    A block of targets uses the discount and the n of the update at which it was sampled. n can only fall.
    """

    def __init__(
        self,
        context: Context,
        key: str,
        final: float,
        shape: str,
        over_updates: int | None = None,
        over_frames: int | None = None,
    ) -> None:
        super().__init__(context)
        self.value = context.scheduled(key)
        config = context.config
        self.first, least, most = {
            "optimizer.lr": (config.optimizer.lr, 0, 1),
            "learning.discount": (config.learning.discount, 0, 1),
            "replay.n_step": (config.replay.n_step, 1, config.replay.n_step),
        }[key]
        require(least <= final <= most, f"final must be from {least} to {most}, not {final}")
        require((over_updates is None) != (over_frames is None), "over_updates or over_frames must be given")
        if over_updates is None:
            over_updates = max(
                config.schedule.updates_by(config.schedule.start_frames + (over_frames or 0)), 1
            )
            stops_early = final == 0 and key == "optimizer.lr" and (over_frames or 0) < config.frames
            require(not stops_early, f"over_frames={over_frames} ends learning before frames={config.frames}")
        require(over_updates >= 1, f"over_updates must be at least 1, not {over_updates}")
        require(shape in ("linear", "geometric"), f"shape must be linear or geometric, not {shape}")
        self.limit = 1 if key == "learning.discount" else 0
        reachable = shape == "linear" or self.limit not in (self.first, final)
        require(reachable, f"shape cannot be geometric where {key} is {self.limit}")
        self.final, self.over_updates, self.shape = final, over_updates, shape
        self.is_whole = key == "replay.n_step"

    def before_update(self, updates: int) -> None:
        resets = [
            one.last_reset(updates) for one in self.context.extensions.values() if isinstance(one, Resets)
        ]
        progress = min((updates - max(resets, default=0)) / self.over_updates, 1)
        if self.shape == "linear":
            value = self.first + (self.final - self.first) * progress
        else:
            first, final = self.first - self.limit, self.final - self.limit
            value = self.limit + first * (final / first) ** progress
        self.value.fill_(round(value) if self.is_whole else value)
