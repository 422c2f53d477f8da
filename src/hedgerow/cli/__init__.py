"""The command line: thin commands with no logic of their own."""
