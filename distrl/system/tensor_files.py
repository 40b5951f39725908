"""Tensors as bytes, and back."""

import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import zstandard

from distrl.errors import DistrlError, RunFailed, machine_fault


def serialise(state: Any) -> bytes:
    """Serialises in memory, because `torch.save` to a file hides a full disk behind an error of its own."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getvalue()


def deserialise(content: bytes) -> Any:
    """Loads only tensors and plain data, so that someone else's file cannot run code."""
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Turns the ways in which a stored file can be wrong into one message."""
    try:
        yield
    except FileNotFoundError:
        raise DistrlError(f"{file} is missing") from None
    except pickle.UnpicklingError:
        raise DistrlError(f"{file} holds more than tensors and plain data, so it was not loaded") from None
    except (
        zstandard.ZstdError,
        RuntimeError,
        MemoryError,
        EOFError,
        ValueError,
        TypeError,
        KeyError,
    ) as error:
        if fault := machine_fault(error):
            raise RunFailed(f"while loading {file}: {fault}") from error
        raise DistrlError(
            f"{file} is damaged: {str(error).partition(chr(10))[0] or 'it ends too soon'}"
        ) from None
