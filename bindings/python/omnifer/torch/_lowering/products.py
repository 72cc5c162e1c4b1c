"""Matrix products."""

from __future__ import annotations

from typing import Any

import torch

from .._graph import Value
from .site import Family, Site

lowers = Family()


@lowers("mm bmm")
def _product(_at: Site, left: Value, right: Value) -> Value:
    dtype = left.dtype if left.dtype.is_floating_point else torch.int64
    return left.to(dtype).then("MatMul", right.to(dtype))


@lowers("addmm baddbmm")
def _affine(at: Site, bias: Value, left: Value, right: Value, beta: Any, alpha: Any) -> Value:
    product = _product(at, left, right)
    if beta == 1 and alpha == 1:
        return product + bias
    # With a beta of 0 the bias is not read, whatever it holds.
    return product.wide() * alpha if beta == 0 else product.wide() * alpha + bias.wide() * beta
