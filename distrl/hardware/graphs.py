"""Running a tensor function eagerly on a CPU, and as a CUDA graph on a GPU."""

import gc
from collections.abc import Callable

import torch

WARM_UP_CALLS = 3


class Graphed:
    """Wraps a function that reads and writes only tensors at fixed addresses, and never waits for the device.

    Whatever changes between calls must be such a tensor: a Python number would be frozen into the graph.
    On a GPU the first calls run eagerly, which warms up cuDNN and autograd. They are real steps of the run,
    and capturing executes nothing, so there is no warm-up to undo.
    """

    def __init__(self, function: Callable[[], None], device: torch.device, capture: bool = True) -> None:
        self._function = function
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" and capture else None
        self.generator = torch.default_generator
        if device.type == "cuda":
            self.generator = torch.cuda.default_generators[torch.cuda.current_stream(device).device.index]

    def __call__(self, seed: int) -> None:
        """The function's random numbers come from the device's default generator, started at `seed`."""
        if self._stream is not None and self._graph is None and self._calls >= WARM_UP_CALLS:
            gc.collect()  # An earlier run's graph, freed during this capture, would break it.
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._function()
        self._calls += 1
        self.generator.manual_seed(seed)
        if self._graph is not None:
            self._graph.replay()
        elif self._stream is not None:
            # Capture needs a side stream, and the warm-up must be on the same one.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._function()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            self._function()
