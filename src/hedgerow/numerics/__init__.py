"""Compilation, vector arithmetic, random streams and linear programs."""
