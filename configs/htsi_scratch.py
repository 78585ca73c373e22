"""A small DST-HTSI from random weights, tuned for accuracy in little time. docs/training.md explains each key."""

from ml_collections import ConfigDict
from ml_collections.config_dict import FieldReference, placeholder


def get_config(corpus: str | None = None) -> ConfigDict:
    config = ConfigDict()
    config.name = "htsi-scratch"
    config.architecture = "htsi"
    config.corpus = FieldReference(corpus, field_type=str)
    config.seed = 0

    config.max_minutes = placeholder(float)
    config.max_steps = placeholder(int)
    config.default_minutes = 2.0
    config.default_epochs = 4
    config.max_epochs = 200
    config.batch_size = 5
    config.value_words_per_turn = 8.0
    config.checkpoint_every = 1000
    config.eval_dialogues = placeholder(int)
    config.bfloat16 = False
    config.export_dtype = "float32"
    config.mesh = {"data": placeholder(int), "fsdp": 1, "tensor": 1}
    config.accumulation = 1
    config.rematerialise = False
    config.fused_attention = False

    config.start_from = placeholder(str)
    config.encoder = {"name": placeholder(str), "layers": placeholder(int), "freeze_embeddings": False}
    config.model = {
        "width": 96,
        "heads": 3,
        "feed_forward_width": 192,
        "encoder_layers": 2,
        "global_layers": 1,
        "temporal_layers": 1,
        "initial_gain": 1.0,
        "slot_word_attention": True,
        "inner_turn_attention": True,
        "global_interaction": True,
        "temporal_interaction": True,
        "convolution_width": 3,
        "prefix_buckets": 2048,
        "follow_mentions": True,
        "follow_changes": False,
        "copy_scale": 0.1,
    }
    config.vocabulary = {
        "min_dialogues": 3,
        "generate_any_word": False,
        "follow_label_case": True,
        "infer_slot_kinds": True,
    }
    config.augment = {
        "swap_value": 0.3,
        "invent_value": 0.4,
        "join_dialogues": 0.0,
        "stray_words": 0.0,
        "misspell_word": 0.0,
        "hide_word": 0.08,
        "lower_case": 0.2,
    }
    config.loss = {"dropout": 0.1, "teacher_forcing": 1.0, "label_smoothing": 0.0, "gate_weight": 1.0}
    config.optimizer = {
        "name": "muon",
        "muon_scale": 0.75,
        "learning_rate": 8e-3,
        "pretrained_rate": 1e-4,
        "final_learning_rate": 0.0,
        "decay": "linear",
        "warmup_steps": 100,
        "warmup_share": 0.0,
        "b2": 0.98,
        "weight_decay": 0.2,
        "clip_norm": 1.0,
    }
    config.dev = {"metric": "joint_goal_accuracy", "checks": 5, "patience": placeholder(int)}

    if corpus and corpus.startswith("multiwoz"):
        # Plenty of data: larger batches, gentler steps and less decay.
        config.default_minutes = 20.0
        config.batch_size = 9
        config.optimizer.update(learning_rate=4e-3, muon_scale=1.2, weight_decay=0.1)
        config.augment.hide_word = 0.05
    if corpus == "woz2":
        # 600 dialogues are soon learned by heart: more noise, and an early end.
        config.default_minutes = 5.0
        config.max_epochs = 50
        config.optimizer.update(learning_rate=4e-3, muon_scale=1.5, weight_decay=0.6)
        config.augment.update(swap_value=0.5, invent_value=0.2, hide_word=0.2)
        config.loss.update(dropout=0.2, label_smoothing=0.05)
    return config
