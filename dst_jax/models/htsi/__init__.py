"""DST-HTSI: hierarchical temporal slot interactions (Qiu, Lin, Zhang and Yang)."""
