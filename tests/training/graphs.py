"""A graph for the CPU. Like CUDA's, it repeats the operations that it saw, without their Python."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from distrl.training import graphs

aten = torch.ops.aten
WAITS_FOR_THE_DEVICE = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal)


class RecordedGraph(TorchDispatchMode):
    def __init__(self, function, device):
        super().__init__()
        self.warm_up = function
        self.operations = []
        self.overwritten = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation.overloadpacket in WAITS_FOR_THE_DEVICE:
            raise RuntimeError("operation not permitted when stream is capturing")
        given = dict(zip((one.name for one in operation._schema.arguments), args, strict=False)) | kwargs
        for argument in operation._schema.arguments:
            if argument.is_write:
                self.overwritten += [(x.data, x.clone()) for x in tensors_in(given.get(argument.name))]
        result = operation(*args, **kwargs)
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            at_fixed_addresses = tree_map_only(torch.Tensor, lambda x: x.data, (args, kwargs, result))
            self.operations.append((operation, *at_fixed_addresses))
        return result

    def capture(self):
        try:
            with self:
                self.warm_up()
        finally:
            while self.overwritten:  # Capturing executes nothing.
                tensor, value = self.overwritten.pop()
                tensor.copy_(value)

    def replay(self):
        for operation, args, kwargs, result in self.operations:
            fresh = operation(*args, **kwargs)
            for old, new in zip(tensors_in(result), tensors_in(fresh), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def pretend_graphs(monkeypatch, graph=RecordedGraph):
    monkeypatch.setitem(graphs.GRAPHS, "cpu", graph)
