"""Metrics, and the baselines that no library has."""
