"""A seller who faces a learning buyer."""
