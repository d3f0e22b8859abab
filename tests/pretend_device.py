"""A pretend accelerator. Its tensors lie on the CPU, and it is as strict as the real ones.

It fails on tensors of two devices in one operation, on numpy without a copy back, on float64 for
Apple's GPU, and on any operation by a thread that does not hold the device's turn.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from explorer.runtime import turns

Tensor = torch.Tensor
# These may mix devices: indexes and sizes can come from the host.
_MIXING = {"__getitem__", "__setitem__", "copy_", "__set__", "_has_compatible_shallow_copy_type"}
_NO_WORK = {
    "__get__",
    "__len__",
    "size",
    "dim",
    "numel",
    "is_floating_point",
    "__hash__",
    "data_ptr",
}


def is_there(tensor):
    with torch._C.DisableTorchFunction():
        return not tensor.is_meta and getattr(tensor.untyped_storage(), "pretend", False)


class Pretend(TorchFunctionMode):
    """Each thread must enter one. `failures` collects what went wrong, even if it is caught."""

    def __init__(self, kind, failures):
        super().__init__()
        self.device, self.failures, self.operations = torch.device(kind), failures, 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor)]
        there = any(map(is_there, tensors))
        if name == "__get__" and there:
            pretended = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
            if function.__self__.__name__ in pretended:
                return pretended[function.__self__.__name__]
        if name in _NO_WORK or name in ("device", "_parse_to"):
            return function(*args, **kwargs)

        target = kwargs.get("device")
        if name == "to":
            target = next((a for a in args[1:] if isinstance(a, str | torch.device)), target)
            args = tuple("cpu" if a is target and a is not None else a for a in args)
        target = "cpu" if name == "cpu" else target and torch.device(target).type
        if kwargs.get("device") and target == self.device.type:
            kwargs["device"] = "cpu"
        lands = target == self.device.type if target else there
        if there or lands:
            self._check(name, tensors, there and not target)
        result = function(*args, **kwargs)
        if target and target != "meta" and isinstance(result, Tensor):
            result = result.detach().clone() if is_there(result) != lands else result
        for tensor in (t for t in tree_leaves(result) if isinstance(t, Tensor)):
            if lands:
                tensor.untyped_storage().pretend = True
                self._require(
                    tensor.dtype != torch.float64 or self.device.type != "mps", name, "float64"
                )
        return result

    def _check(self, name, tensors, stays):
        self.operations += 1
        self._require(turns.is_mine(), name, "another thread may be on the device")
        self._require(name not in ("numpy", "__array__"), name, "not on the CPU")
        host = [t for t in tensors if not is_there(t) and t.dim() > 0]
        mixes = name in _MIXING and (name != "__getitem__" or is_there(tensors[0]))
        self._require(not (stays and host) or mixes, name, "two devices")

    def _require(self, holds, name, problem):
        if not holds:
            self.failures.append(f"{name}: {problem}")
            raise AssertionError(self.failures[-1])
