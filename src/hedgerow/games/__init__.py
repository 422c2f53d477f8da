"""Games, one module or package to a family."""
