"""The direction of each update. The step scales it by the learning rate."""

import optax
from ml_collections import ConfigDict

from dst_jax.models.contract import Params


def make_optimizer(config: ConfigDict) -> optax.GradientTransformation:
    direction = optax.scale_by_adam(b2=config.b2)
    if config.name == "muon":
        direction = optax.partition(
            {
                "adam": direction,
                "muon": optax.chain(
                    optax.contrib.scale_by_muon(
                        ns_steps=config.ns,
                        weight_dimension_numbers=lambda p: __import__("jax").tree.map(
                            lambda _: optax.contrib.MuonDimensionNumbers(), p
                        ),
                    ),
                    optax.scale(config.muon_scale),
                ),
            },
            lambda params: {
                n: "muon" if n.endswith("kernel") and min(p.shape) > 8 else "adam" for n, p in params.items()
            },
        )
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        direction,
        optax.add_decayed_weights(config.weight_decay, mask=_is_matrix),
    )


def _is_matrix(params: Params) -> dict[str, bool]:
    return {name: name.endswith(("kernel", "embedding")) for name in params}
