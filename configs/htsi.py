"""The DST-HTSI to train on your own dialogues: it starts from the shipped tracker. See `htsi_scratch` for the rest."""

from ml_collections import ConfigDict

from dst_jax.config import load_config


def get_config(corpus: str | None = None) -> ConfigDict:
    config = load_config(f"htsi_scratch:{corpus or ''}")
    config.name = "htsi"
    if corpus and corpus.startswith("multiwoz"):
        return config  # The shipped tracker has already learned from it.

    config.start_from = "shipped"
    config.model.update(width=128, heads=4, feed_forward_width=256, follow_changes=True)
    config.encoder.freeze_embeddings = True
    config.augment.update(swap_value=0.5, invent_value=0.5, join_dialogues=0.2)
    config.augment.update(stray_words=0.15, misspell_word=0.02, hide_word=0.2)
    config.loss.update(dropout=0.1, label_smoothing=0.0)
    config.optimizer.update(learning_rate=4e-3, muon_scale=1.0, pretrained_rate=2e-4, weight_decay=0.3, warmup_steps=30)
    config.dev.checks = 3
    if corpus == "woz2":
        config.augment.invent_value = 0.0  # Its foods are real words, and made-up ones teach it to copy any noun.
    return config
