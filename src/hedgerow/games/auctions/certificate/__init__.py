"""Smoothness constants of auctions, and the benchmarks that follow their bidders."""
