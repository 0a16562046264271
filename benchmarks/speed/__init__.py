"""One module of timings per area, each with a ``rows()``."""
