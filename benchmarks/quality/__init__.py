"""Tune the default methods on public data sets, and measure them beside the papers' methods and the baselines."""
