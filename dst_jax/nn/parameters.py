"""A module's weights as one flat dict, which is how they are trained, saved and loaded."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

Params = dict[str, Array]


class _OneKey(nnx.Rngs):
    """Serves where only shapes matter. Tracing a new key for each weight would be half the time of loading a model."""

    def params(self) -> PRNGKeyArray:
        return self.default.key.get_value()


class Blueprint[Module: nnx.Module]:
    """A module without its weights, which are named by their paths: `layers/0/norm/scale`."""

    def __init__(self, build: Callable[[nnx.Rngs], Module]) -> None:
        self._build = build
        self._graph, state = nnx.split(nnx.eval_shape(lambda: build(_OneKey(0))))
        self._structure = jax.tree.structure(state)
        self.shapes: dict[str, jax.ShapeDtypeStruct] = _named(state)

    def random_params(self, seed: int) -> Params:
        return _named(nnx.state(self._build(nnx.Rngs(seed))))

    def fill(self, params: Mapping[str, Array]) -> Module:
        return nnx.merge(self._graph, jax.tree.unflatten(self._structure, (params[name] for name in self.shapes)))


def _named(state: nnx.State) -> dict[str, Any]:
    return {"/".join(map(str, path)): variable.get_value() for path, variable in nnx.to_flat_state(state)}
