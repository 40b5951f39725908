"""From a Gymnasium environment's observations to frames: images as bytes, and all else as float vectors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space, Tuple, flatdim, flatten, flatten_space

from distrl.configs.schema import Config
from distrl.errors import DistrlError

_PICTURE_BOUNDS = ((0, 1), (-1, 1), (0, 255))
_SMALLEST_PICTURE = 32  # This is pixels a side. Floats in a smaller grid are more likely measurements.
_LONGEST_VECTOR = 1_000_000


class Observations:
    """An image becomes [H, W] or [C, H, W], with the space's bounds stretched to 0 and 255."""

    frame_space: Box

    def __init__(self, space: Space, config: Config) -> None:
        self._space = space
        self._forgives = config.env.any_box_is_image
        self._image = space if isinstance(space, Box) and _is_image(space, config) else None
        if (image := self._image) is not None:
            self._low = image.low.astype(np.float32)
            self._scale = 255 / np.maximum(image.high - self._low, 1e-30)
            self._axes = (2, 0, 1) if _has_channels_last(image.shape) else None
            self.frame_space = Box(0, 255, self.to_frame(image.low).shape, np.uint8)
            return
        if not space.is_np_flattenable or flatdim(space) > _LONGEST_VECTOR:
            raise DistrlError(
                f"game={config.game} has observations of the kind {type(space).__name__}, which are "
                f"neither an image nor, once flattened, a vector of up to {_LONGEST_VECTOR:,} numbers"
            )
        flat = flatten_space(space)
        assert isinstance(flat, Box)
        with np.errstate(over="ignore"):  # Bounds beyond float32's become infinite.
            self.frame_space = Box(flat.low.astype(np.float32), flat.high.astype(np.float32))

    def to_frame(self, observation: Any) -> np.ndarray:
        """Converts an observation, or raises a `ValueError` that says what is wrong with it."""
        if self._image is None:
            vector = _flattened(self._space, observation).astype(np.float32)
            if not np.isfinite(vector).all():
                raise ValueError("it is not finite")
            return vector
        pixels = _flattened(self._image, observation).reshape(self._low.shape)
        levels = ((pixels - self._low) * self._scale).round()
        if self._forgives:
            levels = levels.clip(0, 255)
        elif pixels.dtype.kind == "f" and self._image.dtype.kind != "f" and (pixels != pixels.round()).any():
            raise ValueError(f"it is not finite, or has fractions, and {self._space} holds whole numbers")
        if not 0 <= levels.min() <= levels.max() <= 255:
            raise ValueError(f"it is not finite, or lies outside the bounds of {self._space}")
        return levels.astype(np.uint8).transpose(self._axes) if self._axes else levels.astype(np.uint8)


def _is_image(space: Box, config: Config) -> bool:
    """A space is an image if bytes lose nothing of it, or if it is a picture, which 256 levels suit."""
    if len(space.shape) not in (2, 3) or not space.is_bounded():
        return False
    if config.env.any_box_is_image:
        return True
    if not np.issubdtype(space.dtype, np.floating):
        return bool((space.high.astype(float) - space.low <= 255).all())
    is_large = sorted(space.shape)[-2] >= _SMALLEST_PICTURE
    return is_large and any(
        (space.low == low).all() and (space.high == high).all() for low, high in _PICTURE_BOUNDS
    )


def _flattened(space: Space, observation: Any) -> np.ndarray:
    """Flattens without casting: Gymnasium's own `flatten` can round a Box's values or hide a NaN."""
    if isinstance(space, Box):
        values = np.asarray(observation)
        if values.shape != space.shape and values.squeeze().shape != space.low.squeeze().shape:
            raise ValueError(f"it has shape {values.shape}, and its observation_space has {space.shape}")
        return values.ravel()
    if isinstance(space, Dict) and isinstance(observation, Mapping) and observation.keys() >= space.keys():
        return np.concatenate([_flattened(part, observation[key]) for key, part in space.items()])
    if isinstance(space, Tuple) and isinstance(observation, tuple | list) and len(observation) == len(space):
        return np.concatenate(list(map(_flattened, space, observation)))
    if not space.contains(observation):
        raise ValueError(f"it is not in {space}")
    return np.asarray(flatten(space, observation))


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    """The channel axis is the one beside two equal sides, or else the shorter of the first and the last."""
    if len(shape) == 2:
        return False
    first, middle, last = shape
    return first == middle or (middle != last and last <= first)
