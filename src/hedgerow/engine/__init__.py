"""Playing rounds: the state of a batch of runs, the round, and checkpoints."""
