"""Neural building blocks that the architectures share."""
