"""Running a grid of scenarios, on many processes or a cluster."""
