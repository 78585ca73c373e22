"""Scores for predicted dialogue states."""

from dst_jax.evaluation.metrics import score
from dst_jax.evaluation.table import format_scores

__all__ = ["format_scores", "score"]
