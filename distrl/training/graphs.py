"""Running a tensor function eagerly on a CPU, and as a CUDA graph on a GPU."""

import gc
from collections.abc import Callable

import torch

WARM_UP_CALLS = 3


class CudaGraph:
    def __init__(self, function: Callable[[], None], device: torch.device) -> None:
        self._function = function
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream(device)  # Capture needs a side stream, and warms up on the same one.

    def warm_up(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._function()
        torch.cuda.current_stream().wait_stream(self._stream)

    def capture(self) -> None:
        gc.collect()  # An earlier run's graph, freed during this capture, would break it.
        # After a failed capture, `torch.cuda.graph` alone would leave the side stream as the current one.
        with torch.cuda.stream(self._stream), torch.cuda.graph(self._graph, stream=self._stream):
            self._function()

    def replay(self) -> None:
        self._graph.replay()


GRAPHS = {"cuda": CudaGraph}  # The keys are types of device.


def has_graphs(device: str) -> bool:
    return torch.device(device).type in GRAPHS


class Graphed:
    """Wraps a function that reads and writes only tensors at fixed addresses, and never waits for the device.

    Whatever changes between calls must be such a tensor: a Python number would be frozen into the graph.
    On a GPU the first calls run eagerly, which warms up cuDNN and autograd. They are real steps of the run,
    and capturing executes nothing, so there is no warm-up to undo.
    """

    def __init__(self, function: Callable[[], None], device: torch.device, capture: bool = True) -> None:
        self._function = function
        self._device = device
        self._captures = capture and device.type in GRAPHS
        self.start_again()
        self.generator = torch.default_generator
        if device.type == "cuda":
            index = torch.cuda.current_stream(device).device.index  # This starts CUDA, which fills the list.
            self.generator = torch.cuda.default_generators[index]

    def start_again(self) -> None:
        """Drops the graph, for when a tensor that it uses has moved. Later calls warm up and capture anew."""
        self._calls = 0
        self._graph = GRAPHS[self._device.type](self._function, self._device) if self._captures else None

    def __call__(self, seed: int) -> None:
        """The function's random numbers come from the device's default generator, started at `seed`."""
        if self._graph is not None and self._calls == WARM_UP_CALLS:
            self._graph.capture()
        self.generator.manual_seed(seed)
        if self._graph is None:
            self._function()
        elif self._calls < WARM_UP_CALLS:
            self._graph.warm_up()
        else:
            self._graph.replay()
        self._calls += 1
