"""Trading time for memory: a block may keep only its inputs, and compute the rest again for its gradient."""

import functools
from collections.abc import Callable

import jax
from jaxtyping import Array

from dst_jax.nn.switch import Switch

rematerialising = Switch("rematerialise")


def rematerialisable[**Arguments](block: Callable[Arguments, Array]) -> Callable[Arguments, Array]:
    @functools.wraps(block)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Array:
        bound = functools.partial(block, *arguments, **options)
        return jax.checkpoint(bound)() if rematerialising.is_on else bound()

    return call
