"""Find a template from examples of what it should do."""

from cellpulse.cnn.learning._fitness import Fitness
from cellpulse.cnn.learning._learn import Learned, learn
from cellpulse.cnn.learning._robust import NotSeparableError, margin, most_robust
from cellpulse.cnn.learning._symmetry import SYMMETRIES

__all__ = ["SYMMETRIES", "Fitness", "Learned", "NotSeparableError", "learn", "margin", "most_robust"]
