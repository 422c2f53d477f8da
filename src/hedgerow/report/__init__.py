"""Plots, HTML pages and terminal tables."""
