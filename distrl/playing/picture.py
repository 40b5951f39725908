"""One frame of the film: the screen on the left, and a return distribution for each action on the right."""

from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

_BINS = 160
_CHOSEN, _OTHER = "#D55E00", "#56B4E9"


class Moment(NamedTuple):
    frame: np.ndarray  # What the agent sees: an image, or a vector.
    values: np.ndarray  # [A, N]
    weights: np.ndarray  # [A, N]
    action: int
    score: float


class Picture:
    """The axes are drawn once, and each frame repaints only what moves."""

    def __init__(self, title: str, action_names: list[str], moments: list[Moment]) -> None:
        self._edges = np.linspace(*_return_range(moments), _BINS + 1)
        self._centres = (self._edges[1:] + self._edges[:-1]) / 2
        self._figure = Figure(figsize=(8, 4), dpi=80)
        self._canvas = FigureCanvasAgg(self._figure)
        self._figure.text(0.02, 0.93, title, size=12, parse_math=False)
        self._score = self._figure.text(0.02, 0.04, "", size=11)

        screen = self._figure.add_axes((0.02, 0.12, 0.38, 0.76))
        screen.set_axis_off()
        frames = [np.atleast_2d(moment.frame) for moment in moments]
        low, high = min(frame.min() for frame in frames), max(frame.max() for frame in frames)
        self._screen = screen.imshow(
            frames[0], "gray", vmin=low, vmax=high, aspect="auto", interpolation="none"
        )

        axes = self._figure.add_axes((0.58, 0.14, 0.4, 0.8))
        self._baselines = np.arange(len(action_names))[::-1]
        axes.set(xlim=self._edges[[0, -1]], ylim=(-0.1, len(action_names)), xlabel="predicted return")
        axes.set_yticks(self._baselines + 0.3, action_names, size=9)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        self._shapes = [axes.fill([], [], linewidth=0)[0] for _ in action_names]
        (self._means,) = axes.plot([], [], "k|", markersize=9)

        self._moving = [self._screen, *self._shapes, self._means, self._score]
        for artist in self._moving:
            artist.set_animated(True)
        self._screen.set_visible(False)
        self._canvas.draw()
        self._screen.set_visible(True)
        self._background = self._canvas.copy_from_bbox(self._figure.bbox)

    def draw(self, moment: Moment) -> np.ndarray:
        """RGB bytes [height, width, 3]."""
        self._screen.set_data(np.atleast_2d(moment.frame))
        self._score.set_text(f"score {moment.score:,g}")
        inside = moment.values.clip(self._edges[0], self._edges[-1])
        masses = [
            np.histogram(v, self._edges, weights=w)[0] for v, w in zip(inside, moment.weights, strict=True)
        ]
        heights = gaussian_filter1d(np.array(masses), sigma=2)
        heights *= 0.9 / heights.max()
        x = np.r_[self._centres[0], self._centres, self._centres[-1]]
        for action, shape in enumerate(self._shapes):
            shape.set_xy(np.c_[x, self._baselines[action] + np.r_[0, heights[action], 0]])
            shape.set_facecolor(_CHOSEN if action == moment.action else _OTHER)
        self._means.set_data((moment.values * moment.weights).sum(-1), self._baselines + 0.1)
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._figure.draw_artist(artist)
        return np.asarray(self._canvas.buffer_rgba())[..., :3].copy()


def _return_range(moments: list[Moment]) -> tuple[float, float]:
    """Holds 99% of the film's mass: a far particle of tiny weight would squash all the others."""
    values = np.concatenate([moment.values.ravel() for moment in moments])
    weights = np.concatenate([moment.weights.ravel() for moment in moments])
    low, high = np.quantile(values, [0.005, 0.995], weights=weights, method="inverted_cdf")
    margin = max(0.1 * (high - low), 0.01)
    return low - margin, high + margin
