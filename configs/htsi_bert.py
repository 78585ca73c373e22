"""DST-HTSI with BERT, tuned for the most accuracy in the least time: `htsi_scratch`, but for what is set here."""

from ml_collections import ConfigDict

from dst_jax.config import load_config


def get_config(corpus: str | None = None) -> ConfigDict:
    config = load_config(f"htsi_scratch:{corpus or ''}")
    config.name = "htsi-bert"
    config.bfloat16 = True

    config.encoder.update(name="google-bert/bert-base-uncased", freeze_embeddings=True)
    config.model.update(encoder_layers=0, follow_changes=True)
    config.augment.update(join_dialogues=0.25, hide_word=0.1)
    config.loss.dropout = 0.1
    config.optimizer.update(learning_rate=2e-3, pretrained_rate=5e-5, weight_decay=0.2)
    config.dev.checks = 2

    if corpus == "woz2":
        config.default_epochs = 8
        config.max_epochs = 20
        # Its foods are real words, and made-up ones teach it to copy any typo.
        config.augment.invent_value = 0.0
    return config
