"""The scenario schema, the round loop, its meters and its result."""
