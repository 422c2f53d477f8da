"""What `solve` finds for auctions: Bayes-Nash and pacing equilibria, and the optimal auction."""
