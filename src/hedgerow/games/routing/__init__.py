"""Road networks: equilibrium, optimum and learning drivers."""
