"""What an architecture provides, so that `Tracker` and `experiment` need know no more."""

import functools
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, cast

import jax
import numpy as np
from jax.sharding import Sharding, make_single_device_sharding
from jaxtyping import Array, Float, Int, PRNGKeyArray

from dst_jax.dialogue import Dialogue, Schema, State, Turn
from dst_jax.models.sizes import round_up
from dst_jax.nn.parameters import Params

if TYPE_CHECKING:
    import grain

# From weights, a batch and a key for each of its rows to the batch's summed loss and its number of turns.
Loss = Callable[[Params, Any, PRNGKeyArray], tuple[Float[Array, ""], Int[Array, ""]]]


def full_precision[Function: Callable[..., Any]](function: Function) -> Function:
    """Tracking computes in float32, which GPUs and TPUs round down in products unless they are told not to."""

    @functools.wraps(function)
    def exact(*arguments: Any) -> Any:
        with jax.default_matmul_precision("float32"):
            return function(*arguments)

    return cast(Function, exact)


class Belief(NamedTuple):
    state: State
    confidence: dict[str, float]  # For every slot: the probability of its value, or of its being unset.


class Session(Protocol):
    """What a model remembers of one live conversation."""

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""

    def copy(self) -> Self: ...


class Model(Protocol):
    architecture: str
    schema: Schema

    @property
    def param_shapes(self) -> Mapping[str, jax.ShapeDtypeStruct]: ...

    def to_json(self) -> dict[str, Any]: ...

    def warm(self, params: Params) -> None:
        """Compiles all that a live turn can need."""

    def start(self) -> Session: ...

    def update(self, params: Params, sessions: Sequence[Any], turns: Sequence[Turn]) -> list[Belief]:
        """Each session reads its next turn. If it raises `InputError`, all are as they were."""

    def track(self, params: Params, dialogues: Sequence[Dialogue]) -> list[list[Belief]]: ...


class Share(NamedTuple):
    """The rows of each batch that one host builds. Empty rows are added until the batch has equal `parts`."""

    parts: int = 1
    own: Sequence[int] = (0,)

    def of(self, rows: Sequence[Sequence[int]]) -> dict[int, Sequence[int]]:
        """Each row's members under its number in the whole batch, which is all that its noise may depend on."""
        size = round_up(len(rows), self.parts) // self.parts
        numbers = (part * size + place for part in self.own for place in range(size))
        return {number: rows[number] if number < len(rows) else () for number in numbers}


WHOLE = Share()
# Dev batches are not split between devices, so they must not grow with `batch_size`.
MAX_DEV_BATCH_SIZE = 16


@dataclass(frozen=True)
class Lesson:
    """A new model and what trains it."""

    model: Model
    random_params: Callable[[], Params]  # Every weight. It is only ever traced.
    given_params: Callable[[], Params]  # Those that start from a pretrained model instead.
    batches: "grain.MapDataset[Any]"  # This host's share. Endless, and indexed by step.
    steps_per_epoch: int
    rows: int  # In a usual batch, before padding.
    row_size: float  # How much of `batch_size` such a row holds.
    loss: Loss
    dev_loss: Loss
    dev_batches: Callable[[int], "grain.MapDataset[Any]"]  # Whole, and of the first so many dev dialogues.
    pretrained: Set[str] = frozenset()  # These weights learn at `optimizer.pretrained_rate`,
    frozen: Set[str] = frozenset()  # and these not at all.
    check: Callable[[Dialogue], object] = id  # Raises `InputError` for a dialogue that this model could not track.

    def initial_params(self, shardings: Mapping[str, Sharding] | None = None) -> Params:
        """Each device draws, or is sent, only its own part of a weight."""
        first_device = make_single_device_sharding(jax.local_devices()[0])
        shardings = shardings or dict.fromkeys(self.model.param_shapes, first_device)
        given = {
            name: jax.make_array_from_callback(array.shape, shardings[name], np.asarray(array).__getitem__)
            for name, array in self.given_params().items()
        }
        wanted = {name: sharding for name, sharding in shardings.items() if name not in given}

        def draw() -> Params:
            return {name: array for name, array in self.random_params().items() if name in wanted}

        hasty = {"xla_backend_optimization_level": 1}  # It runs once, and compiling it is most of its time.
        return jax.jit(draw, out_shardings=wanted, compiler_options=hasty)() | given
