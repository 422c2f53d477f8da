"""Atomic congestion games with polynomial costs."""
