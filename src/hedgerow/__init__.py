"""No-regret learners in changing populations, set beside equilibrium and optimum."""

__version__ = "0.1.0"
