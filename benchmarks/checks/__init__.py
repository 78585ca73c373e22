"""Accuracy checks that share no text or code with what augments training.

`typed_dev.jsonl` and `typed_test.jsonl` hold model-written, model-labelled dialogues in the style of people typing.
Tune on dev; test is for final figures.
"""
