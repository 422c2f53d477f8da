"""The verbs that users call: run a scenario, solve a game."""
