"""What a game, a learner, a measure, a scenario and a result are."""
