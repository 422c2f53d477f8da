"""Learners, one module to a family."""
