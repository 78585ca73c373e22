"""Keys and values kept from one call to the next."""

import jax
from jaxtyping import Array, Int, Shaped

Buffers = dict[str, Array]


class Cache:
    """Fixed-size buffers that grow along their last axis but one.

    `position` counts the calls so far. `buffers` is updated while tracing; return it from the compiled function.
    """

    def __init__(self, buffers: Buffers, position: Int[Array, ""]) -> None:
        self.buffers = dict(buffers)
        self.position = position

    def extend(
        self, name: str, new: Shaped[Array, "*B New D"], start: Int[Array, ""] | None = None
    ) -> Shaped[Array, "*B Capacity D"]:
        """Writes `new` at `start`, by default after the earlier calls' entries, and returns the whole buffer."""
        start = self.position * new.shape[-2] if start is None else start
        self.buffers[name] = jax.lax.dynamic_update_slice_in_dim(self.buffers[name], new, start, axis=-2)
        return self.buffers[name]
