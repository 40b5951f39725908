"""Writing a policy as an ONNX file, which runs without distrl or PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor
from torch.export import Dim

from distrl.errors import DistrlError, first_line
from distrl.policy.policy import Policy, PolicyModule
from distrl.system.outputs import SIGNATURE

OUTPUTS = ["action_values", "distribution_values", "distribution_weights"]


def _cummin(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    rows, index = x.movedim(dim, -1), torch.arange(x.shape[dim])
    least, where = rows[..., None, :].masked_fill(index > index[:, None], torch.inf).min(-1)
    return least.movedim(-1, dim), where.movedim(-1, dim)


# ONNX lacks this, which the closed form uses.
_IN_OTHER_TERMS = {torch.ops.aten.cummin.default: _cummin}


class Exported(NamedTuple):
    content: bytes
    is_random: bool  # It draws quantile levels at every call.
    no_distribution_because: str | None


def export(policy: Policy) -> Exported:
    if policy.as_module().has_distribution:
        try:
            return _checked(policy, policy.as_module(), None)
        except Exception as error:
            reason = f"the agent's `impute` cannot be exported ({_cause(error)})"
    else:
        reason = "a solver imputes it, outside the network"
    try:
        return _checked(policy, policy.as_module(distribution=False), reason)
    except Exception as error:
        raise DistrlError(
            f"this policy cannot be exported ({_cause(error)}). A network of your own must use only "
            "operations that ONNX has, and x.shape[0] where it has len(x)"
        ) from error


def _checked(policy: Policy, module: PolicyModule, no_distribution_because: str | None) -> Exported:
    """Raises unless ONNX Runtime runs the file as PyTorch runs the module, at other sizes of batch too."""
    with _quietly():
        traced = torch.export.export(module, (module.example(2),), dynamic_shapes=({0: Dim.DYNAMIC},))
        program = torch.onnx.export(
            traced.run_decompositions(_IN_OTHER_TERMS),
            input_names=["observations"],
            output_names=OUTPUTS if module.has_distribution else OUTPUTS[:1],
            dynamic_shapes=({0: "batch"},),
            optimize=False,  # It takes the closed form's + 1e-12 for + 0. Runtimes optimise as they load.
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # They hold this machine's paths.
    program.model.metadata_props.update(
        agent=policy.config.agent["name"], game=policy.config.game, actions=json.dumps(policy.action_names)
    )
    program.model.doc_string = SIGNATURE
    content = program.model_proto.SerializeToString()
    is_random = any(node.op_type.startswith("Random") for node in program.model.graph)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    for observations in map(module.example, (1, 3)):
        found = _means(*session.run(None, {"observations": observations.numpy()}))
        expected = _means(*(output.numpy() for output in module(observations)))
        tolerance = np.inf if is_random else 1e-3 * (1 + np.abs(expected).max())
        if found.shape != expected.shape or not (np.abs(found - expected) <= tolerance).all():
            raise ValueError("ONNX Runtime gives other values than PyTorch")
    return Exported(content, is_random, no_distribution_because)


def _means(action_values: np.ndarray, *distribution: np.ndarray) -> np.ndarray:
    """Returns the means to compare, since rounding can move a particle of hardly any weight a long way."""
    return np.stack([action_values, np.multiply(*distribution).sum(-1)]) if distribution else action_values


@contextmanager
def _quietly() -> Iterator[None]:
    """Silences the exporter, which warns of its own internals and of packages that it does not need."""
    disabled = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)


def _cause(error: Any) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return first_line(error)[:200]
