"""Holds Omnifer's answers on the GPU against PyTorch's, and lists measures with their limits."""

import copy
from typing import Any

import catalog
import numpy as np
from numpy.typing import NDArray
from report import Table


def allowed_error(rounded: NDArray[Any], exact: NDArray[Any]) -> float:
    """Twice what eager PyTorch loses at the precision under test."""
    return max(2 * catalog.norm_error(rounded, exact), 1e-5)


class Judge:
    """A PyTorch model on the GPU, in fp32 without TF32 and in fp16."""

    def __init__(self, model: Any) -> None:
        import torch

        torch.set_grad_enabled(False)
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        self._exact = model.cuda()
        self._rounded = copy.deepcopy(model).half()

    @classmethod
    def of(cls, name: str) -> "Judge":
        import zoo

        return cls(zoo.build(name))

    def error(self, inputs: catalog.Arrays, *answers: NDArray[Any]) -> float:
        """That of the worst answer, as a share of what is allowed."""
        import torch

        given = [torch.from_numpy(array).cuda() for array in inputs.values()]
        halves = [tensor.half() if tensor.is_floating_point() else tensor for tensor in given]
        exact, rounded = (
            getattr(output, "logits", output).float().cpu().numpy()
            for output in (self._exact(*given), self._rounded(*halves))
        )
        return worst([catalog.norm_error(answer, exact) for answer in answers]) / allowed_error(rounded, exact)


def worst(errors: list[float]) -> float:
    """Unlike `max`, it does not lose a NaN."""
    return float(np.max(errors))


class Measures(Table):
    def __init__(self, title: str) -> None:
        super().__init__(title, {"measure": "", "figure": ".3f", "limit": ".3f", "unit": "", "error": ".2f"})

    def note(self, measure: str, figure: float, unit: str, **more: float) -> None:
        """A figure over its `limit` is a fault, and so is an `error` over 1."""
        self.add({"measure": measure, "figure": figure, "unit": unit, **more})
        if figure > more.get("limit", figure):
            self.fault(f"{measure}: over the limit")
        if not more.get("error", 0) <= 1:
            self.fault(f"{measure}: the error is over twice eager PyTorch's")
