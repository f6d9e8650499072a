"""A matrix product for JAX whose rounding does not depend on the number of cores.

XLA hands a product with a transposed left side, as every kernel's gradient has, to a library that splits long sums
among the cores it finds. A seed would then give other results on another machine. Copying the transpose first sends
the product to a library that does not, and that is up to twenty times faster on narrow matrices.
"""

from __future__ import annotations

import jax
from jax.lax import optimization_barrier

from forecog.learners.nets.problem import Tensor


def _untransposed(left: Tensor, right: Tensor) -> Tensor:
    return optimization_barrier(optimization_barrier(left) @ right)


def _forward(left: Tensor, right: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    return _untransposed(left, right), (left, right)


def _backward(operands: tuple[Tensor, Tensor], gradient: Tensor) -> tuple[Tensor, Tensor]:
    left, right = operands
    of_right = _untransposed(left.T, gradient) if left.size <= gradient.size else _untransposed(gradient.T, left).T
    return _untransposed(gradient, right.T), of_right


reproducible_matmul = jax.custom_vjp(_untransposed)
reproducible_matmul.defvjp(_forward, _backward)
