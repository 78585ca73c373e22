"""The direction of each update. The step scales it by the learning rate."""

import jax
import optax
from ml_collections import ConfigDict

from dst_jax.models.contract import Params

# Thinner matrices, such as a classifier's, have nothing to gain from being made orthogonal.
_MUON_MIN_SIDE = 8


def make_optimizer(config: ConfigDict) -> optax.GradientTransformation:
    direction = optax.scale_by_adam(b2=config.b2)
    if config.name == "muon":
        muon = optax.chain(
            optax.contrib.scale_by_muon(weight_dimension_numbers=_plain_matrices), optax.scale(config.muon_scale)
        )
        direction = optax.partition({"adam": direction, "muon": muon}, _muon_or_adam)
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        direction,
        optax.add_decayed_weights(config.weight_decay, mask=_decays),
    )


def _plain_matrices(params: optax.Params) -> optax.Params:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), params)


def _muon_or_adam(params: Params) -> dict[str, str]:
    return {
        name: "muon" if name.endswith("kernel") and min(param.shape) >= _MUON_MIN_SIDE else "adam"
        for name, param in params.items()
    }


def _decays(params: Params) -> dict[str, bool]:
    return {name: name.endswith(("kernel", "embedding")) for name in params}
