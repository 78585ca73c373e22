"""The compiled training step.

Each device runs the network on its own rows, as one device would on a smaller batch, so a network needs no sharding
annotations. Only the tensor axis is left to the compiler.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Float, Int, PRNGKeyArray
from ml_collections import ConfigDict

from dst_jax.models.contract import Loss
from dst_jax.nn.fused_attention import fused_attention
from dst_jax.nn.parameters import Params
from dst_jax.nn.rematerialise import rematerialising
from dst_jax.training.mesh import BATCH_AXES, Layout
from dst_jax.training.state import TrainState, shardings_of


class StepResult(NamedTuple):
    loss: Float[Array, ""]  # Summed over the batch's examples. It is NaN if the gradient is not finite.
    examples: Int[Array, ""]


# From the trained weights, the frozen ones, a batch and its rows' keys to sums over those rows.
_Gradients = Callable[[Params, Params, Any, PRNGKeyArray], tuple[Params, StepResult]]


def compile_step(
    config: ConfigDict, loss: Loss, optimizer: optax.GradientTransformation, layout: Layout, like: TrainState
) -> Any:
    """The step takes the state, a batch, the seed, the step's number and the learning rate. It consumes the state."""
    # Where in each weight the FSDP axis cuts.
    cuts = {name: s.spec.index("fsdp") for name, s in shardings_of(like.params).items() if "fsdp" in s.spec}
    cuts = cuts if layout.mesh.shape["fsdp"] > 1 else {}

    def local_loss(trained: Params, frozen: Params, batch: Any, keys: PRNGKeyArray) -> tuple[Array, StepResult]:
        params = trained | frozen
        # The gradient of gathering is to sum and scatter, which leaves each device its own part.
        params |= {name: jax.lax.all_gather(params[name], "fsdp", axis=cut, tiled=True) for name, cut in cuts.items()}
        with rematerialising(config.rematerialise):
            result = StepResult(*loss(params, batch, keys))
        return result.loss, result

    gradients = jax.grad(local_loss, has_aux=True)
    if config.accumulation > 1:
        gradients = _accumulated(gradients, config.accumulation)
    if layout.share.parts > config.accumulation:
        gradients = _over_devices(gradients, layout.mesh, cuts, like)

    def step(state: TrainState, batch: Any, seed: Array, number: Array, rate: Array) -> tuple[TrainState, StepResult]:
        keys = row_keys(jax.random.fold_in(jax.random.key(seed), number), batch)
        with (
            jax.default_matmul_precision("bfloat16" if config.bfloat16 else None),
            fused_attention(config.fused_attention),
        ):
            summed, result = gradients(state.trained, state.frozen, batch, keys)
        mean = optax.tree.scale(1 / jnp.maximum(result.examples, 1), summed)
        directions, optimizer_state = optimizer.update(mean, state.optimizer, state.trained)
        trained = jax.tree.map(lambda param, direction: param - rate * direction, state.trained, directions)
        result = result._replace(loss=jnp.where(jnp.isfinite(optax.tree.norm(mean)), result.loss, jnp.nan))
        return TrainState(trained, state.frozen, optimizer_state), result

    state, replicated = shardings_of(like), layout.replicated
    inputs = state, layout.batch, replicated, replicated, replicated
    # On a CPU, XLA would drop the barriers that keep recomputation late, and save no memory.
    keep_barriers = config.rematerialise and jax.default_backend() == "cpu"
    options = {"xla_disable_hlo_passes": "cse_barrier_expander"} if keep_barriers else None
    outputs = state, replicated
    return jax.jit(step, in_shardings=inputs, out_shardings=outputs, donate_argnums=0, compiler_options=options)


def row_keys(key: PRNGKeyArray, batch: Any) -> PRNGKeyArray:
    """A row's key depends on its number alone, and not on how many rows follow."""
    return jax.random.split(key, len(jax.tree.leaves(batch)[0]))


def _accumulated(gradients: _Gradients, passes: int) -> _Gradients:
    def in_passes(trained: Params, frozen: Params, batch: Any, keys: PRNGKeyArray) -> tuple[Params, StepResult]:
        def add(total: Any, part: tuple[Any, PRNGKeyArray]) -> tuple[Any, None]:
            return optax.tree.add(total, gradients(trained, frozen, *part)), None

        parts = jax.tree.map(lambda rows: rows.reshape(passes, -1, *rows.shape[1:]), (batch, keys))
        zeros = optax.tree.zeros_like(trained), StepResult(jnp.zeros(()), jnp.zeros((), int))
        return jax.lax.scan(add, zeros, parts)[0]

    return in_passes


def _over_devices(gradients: _Gradients, mesh: Mesh, cuts: dict[str, int], like: TrainState) -> _Gradients:
    def summed(*arguments: Any) -> tuple[Params, StepResult]:
        own, result = gradients(*arguments)
        total = {name: jax.lax.psum(part, "data" if name in cuts else BATCH_AXES) for name, part in own.items()}
        return total, jax.lax.psum(result, BATCH_AXES)

    def specs(params: Params) -> dict[str, PartitionSpec]:
        return {
            name: PartitionSpec(*[None] * cuts[name], "fsdp") if name in cuts else PartitionSpec() for name in params
        }

    rows = PartitionSpec(BATCH_AXES)
    return jax.shard_map(
        summed,
        mesh=mesh,
        in_specs=(specs(like.trained), specs(like.frozen), rows, rows),
        out_specs=(specs(like.trained), PartitionSpec()),
        axis_names=set(BATCH_AXES if mesh.shape["tensor"] > 1 else mesh.axis_names),
        check_vma=False,  # It would have every loop and custom gradient in a network say what varies by device.
    )
