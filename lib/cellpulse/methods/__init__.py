"""Our own methods, which are the defaults of the task functions: short programs of the papers' networks."""

from cellpulse.methods._support import in_tiles, tuned

__all__ = ["in_tiles", "tuned"]
