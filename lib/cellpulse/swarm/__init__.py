"""Particle swarm optimisation, with and without annealing, for any objective."""

from cellpulse.swarm._search import METHODS, constriction_factor, minimize

__all__ = ["METHODS", "constriction_factor", "minimize"]
