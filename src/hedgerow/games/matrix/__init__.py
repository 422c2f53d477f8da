"""Games made of tables of payoffs. The plain table, which solvers share, is in `core/matrix.py`."""
