"""How much a leader can take from a follower who learns."""
