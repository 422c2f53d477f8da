"""Published results and how to measure them: a module for each topic, found by `hedgerow reproduce`."""
