"""Road networks, trips and flows, as people publish them."""
