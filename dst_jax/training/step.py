"""The compiled training step, sharded over a data axis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from dst_jax.models.contract import Loss, Params


class TrainState(NamedTuple):
    params: Params
    optimizer: optax.OptState


class StepResult(NamedTuple):
    loss: Float[Array, ""]  # Summed over the batch's examples.
    examples: Int[Array, ""]


class Shardings(NamedTuple):
    replicated: NamedSharding
    batch: NamedSharding

    @classmethod
    def data_parallel(cls) -> "Shardings":
        mesh = Mesh(np.array(jax.devices()), ("data",))
        return cls(NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("data")))


def compile_step(loss: Loss, optimizer: optax.GradientTransformation, shardings: Shardings) -> Callable[..., Any]:
    """The step takes the state, a batch, the seed, the step's number and the learning rate. It consumes the state."""

    def step(state: TrainState, batch: Any, seed: Array, number: Array, rate: Array) -> tuple[TrainState, StepResult]:
        def mean_loss(params: Params) -> tuple[Array, StepResult]:
            result = StepResult(*loss(params, batch, jax.random.fold_in(jax.random.key(seed), number)))
            return result.loss / jnp.maximum(result.examples, 1), result

        gradients, result = jax.grad(mean_loss, has_aux=True)(state.params)
        directions, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
        params = jax.tree.map(lambda param, direction: param - rate * direction, state.params, directions)
        return TrainState(params, optimizer_state), result

    replicated, batch = shardings
    inputs = replicated, batch, replicated, replicated, replicated
    return jax.jit(step, in_shardings=inputs, out_shardings=replicated, donate_argnums=0)
