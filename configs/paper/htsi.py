"""DST-HTSI as Section 5.2 of the paper trains it. docs/htsi.md says how we read the paper where it is silent."""

from ml_collections import ConfigDict
from ml_collections.config_dict import FieldReference, placeholder


def get_config(corpus: str | None = None) -> ConfigDict:
    config = ConfigDict()
    config.name = "paper-htsi"
    config.architecture = "htsi"
    config.corpus = FieldReference(corpus, field_type=str)
    config.seed = 0

    config.max_minutes = placeholder(float)
    config.max_steps = placeholder(int)
    config.default_minutes = placeholder(float)
    config.default_epochs = 0
    config.max_epochs = 200
    config.batch_size = 16
    config.value_words_per_turn = placeholder(float)
    config.checkpoint_every = 500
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
        "width": 400,
        "heads": 8,
        "feed_forward_width": 1600,
        "encoder_layers": 1,
        "global_layers": 1,
        "temporal_layers": 1,
        "initial_gain": 0.1,
        "slot_word_attention": True,
        "inner_turn_attention": True,
        "global_interaction": True,
        "temporal_interaction": True,
        "convolution_width": 0,
        "prefix_buckets": 0,
        "follow_mentions": False,
        "follow_changes": False,
        "copy_scale": 1.0,
    }
    config.vocabulary = {
        "min_dialogues": 2,
        "generate_any_word": True,
        "follow_label_case": True,
        "infer_slot_kinds": False,
    }
    config.augment = {
        "swap_value": 0.0,
        "invent_value": 0.0,
        "join_dialogues": 0.0,
        "stray_words": 0.0,
        "misspell_word": 0.0,
        "hide_word": 0.0,
        "lower_case": 0.0,
    }
    config.loss = {"dropout": 0.1, "teacher_forcing": 0.5, "label_smoothing": 0.1, "gate_weight": 1.0}
    config.optimizer = {
        "name": "adam",
        "muon_scale": 1.0,
        "learning_rate": 1e-3,
        "pretrained_rate": 1e-5,
        "final_learning_rate": 1e-4,
        "decay": "plateau",
        "warmup_steps": 1500,  # The paper names none, but a model started at 1e-3 does not learn.
        "warmup_share": 0.0,
        "b2": 0.999,
        "weight_decay": 0.0,
        "clip_norm": 0.0,
    }
    config.dev = {"metric": "loss", "checks": placeholder(int), "patience": 6}
    if corpus and corpus.startswith("multiwoz"):
        config.optimizer.warmup_steps = 4000  # With 1,500 the loss jumps as the rate nears 1e-3.
    return config
