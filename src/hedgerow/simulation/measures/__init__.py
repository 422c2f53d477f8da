"""The optional meters that `measure = [...]` names."""

from hedgerow.simulation.observers import Measure

__all__ = ["Measure"]
