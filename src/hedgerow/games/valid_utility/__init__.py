"""Vetta's valid utility games: facility location and coverage."""
