"""Weight and spectral normalisation, as forward pre-hooks that compute a module's weight."""

from types import SimpleNamespace
from typing import Any

from tandem import _C, Tensor
from tandem.nn.parameter import Parameter


class _WeightHook(SimpleNamespace):
    parts: tuple[str, ...]  # The suffixes of the tensors that the weight is made of.
    __reduce__ = object.__reduce__  # PyTorch's classes cannot be called without arguments.

    def __call__(self, module: Any, inputs: Any, training: bool = True) -> None:
        tensors = [getattr(module, self.name + part) for part in self.parts]
        setattr(module, self.name, self.compute(training and module.training, *tensors))

    def attach(self, module: Any, first: Tensor, *tensors: Tensor) -> Any:
        delattr(module, self.name)
        for part, x in zip(self.parts, tensors, strict=True):
            table = module._parameters if isinstance(x, Parameter) else module._buffers
            table[self.name + part] = x
        module.register_forward_pre_hook(self)
        setattr(module, self.name, first)
        return module

    @classmethod
    def remove(cls, module: Any, name: str = "weight") -> Any:
        """Makes the weight a plain parameter again, with its present value."""
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                module._forward_pre_hooks.pop(key)(module, (), training=False)
                setattr(module, name, Parameter(getattr(module, name)))
                for part in hook.parts:
                    delattr(module, name + part)
                return module
        raise ValueError(f"{name!r} of {type(module).__name__} has no {cls.__name__}")


class WeightNorm(_WeightHook):
    __module__, parts = "tandem.nn.utils.weight_norm", ("_g", "_v")

    def compute(self, training: bool, g: Tensor, v: Tensor) -> Tensor:
        return _C._weight_norm(v, g, self.dim)


class SpectralNorm(_WeightHook):
    __module__, parts = "tandem.nn.utils.spectral_norm", ("_orig", "_u", "_v")

    def compute(self, training: bool, w: Tensor, u: Tensor, v: Tensor) -> Tensor:
        return _C._spectral_norm(w, u, v, self.n_power_iterations * training, self.eps, self.dim)


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Replaces a parameter with g v / |v|, and learns g and v."""
    v, dim = Parameter(getattr(module, name)), -1 if dim is None else dim
    g = Parameter(_C._norm_except_dim(v, dim))
    return WeightNorm(name=name, dim=dim).attach(module, _C._weight_norm(v, g, dim), g, v)


def spectral_norm(module: Any, name: str = "weight", n_power_iterations: int = 1,
                  eps: float = 1e-12, dim: Any = None) -> Any:  # fmt: skip
    """Divides a parameter by its largest singular value, which each call in training refines."""
    dim = int(getattr(module, "transposed", 0)) if dim is None else dim
    u, v = _C._singular_vectors(weight := getattr(module, name), n_power_iterations, eps, dim)
    hook = SpectralNorm(name=name, n_power_iterations=n_power_iterations, eps=eps, dim=dim)
    return hook.attach(module, weight.data, weight, u, v)
