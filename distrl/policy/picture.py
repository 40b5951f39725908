"""One frame of the video: the screen on the left, and a return distribution for each action on the right."""

import zlib
from typing import NamedTuple, Self

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

_BINS = 160
_CHOSEN, _OTHER = "#D55E00", "#56B4E9"
_MARGIN, _PLOT_WIDTH, _LEAST_HEIGHT, _ENLARGE_UP_TO = 40, 520, 420, 500  # Pixels.


class Screen(NamedTuple):
    """Holds a screen compressed, because a whole episode's screens would take gigabytes."""

    compressed: bytes
    shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        return cls(zlib.compress(array.tobytes(), 1), array.shape, array.dtype)

    def array(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.compressed), self.dtype).reshape(self.shape)


class Moment(NamedTuple):
    screen: Screen
    is_colour: bool  # The screen is RGB [H, W, 3], and not the agent's frame: [D], [H, W] or [C, H, W].
    values: np.ndarray  # [A, N]
    weights: np.ndarray  # [A, N]
    means: np.ndarray  # [A]. S51's count its negative weights, which `weights` leaves out.
    action: int
    score: float
    steps_per_second: float


class Picture:
    """The axes are drawn once, and each frame repaints only what moves."""

    def __init__(self, title: str, action_names: list[str], moments: list[Moment]) -> None:
        self._edges = np.linspace(*_return_range(moments), _BINS + 1)
        self._centres = (self._edges[1:] + self._edges[:-1]) / 2
        self._grey_range = _grey_range(moments)
        screen_height, screen_width, _ = self._enlarged(moments[0]).shape
        # MP4 needs even sides, and keeps a colour for each 2×2 pixels: so the screen starts at an even pixel.
        height = (max(screen_height, _LEAST_HEIGHT) // 2 + _MARGIN) * 2
        width = (screen_width + _MARGIN + _PLOT_WIDTH) // 2 * 2
        top = (height - screen_height) // 4 * 2
        self._screens_place = np.s_[top : top + screen_height, _MARGIN : _MARGIN + screen_width]

        self._figure = Figure(figsize=(width / 128, height / 128), dpi=128)
        self._canvas = FigureCanvasAgg(self._figure)
        self._figure.text(_MARGIN / width, 1 - 28 / height, title, size=10, parse_math=False)
        self._score = self._figure.text(_MARGIN / width, 14 / height, "", size=10)
        axes = self._figure.add_axes((1 - 380 / width, 60 / height, 360 / width, 1 - 100 / height))
        self._baselines = np.arange(len(action_names))[::-1]
        axes.set(xlim=self._edges[[0, -1]], ylim=(-0.1, len(action_names)))
        axes.set_xlabel("predicted return", size=8)
        axes.tick_params(labelsize=7)
        axes.set_yticks(self._baselines + 0.3, action_names)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        self._shapes = [axes.fill([], [], linewidth=0)[0] for _ in action_names]
        (self._means,) = axes.plot([], [], "k|", markersize=6)

        self._moving = [*self._shapes, self._means, self._score]
        for artist in self._moving:
            artist.set_animated(True)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(self._figure.bbox)

    def draw(self, moment: Moment) -> np.ndarray:
        """Returns one frame of the video, as RGB bytes [height, width, 3]."""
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
        self._means.set_data(moment.means, self._baselines + 0.1)
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._figure.draw_artist(artist)
        picture = np.asarray(self._canvas.buffer_rgba())[..., :3].copy()
        picture[self._screens_place] = self._enlarged(moment)
        return picture

    def _enlarged(self, moment: Moment) -> np.ndarray:
        """Enlarges the screen by a whole factor, so that every pixel of the game is kept as it is."""
        image = moment.screen.array()
        if not moment.is_colour:
            image = np.interp(_one_channel(image), self._grey_range, (0, 255)).round()[..., None]
        factor = max(_ENLARGE_UP_TO // max(image.shape[:2]), 1)
        return image.repeat(max(factor, _MARGIN // len(image)), 0).repeat(factor, 1)


def _one_channel(frame: np.ndarray) -> np.ndarray:
    """Merges a frame's channels into one [H, W], in which each has a brightness of its own."""
    if frame.ndim < 3:
        return np.atleast_2d(frame)
    return (frame * np.arange(1.0, len(frame) + 1)[:, None, None]).max(0)


def _grey_range(moments: list[Moment]) -> tuple[float, float]:
    frames = (_one_channel(moment.screen.array()) for moment in moments if not moment.is_colour)
    extremes = [float(extreme) for frame in frames for extreme in (frame.min(), frame.max())]
    return min(extremes, default=0), max(extremes, default=0)


def _return_range(moments: list[Moment]) -> tuple[float, float]:
    """Returns a range with 99% of the video's mass: a far particle of tiny weight would squash the rest."""
    values = np.concatenate([moment.values.ravel() for moment in moments])
    weights = np.concatenate([moment.weights.ravel() for moment in moments])
    low, high = np.quantile(values, [0.005, 0.995], weights=weights, method="inverted_cdf")
    margin = max(0.1 * (high - low), 0.01)
    return low - margin, high + margin
