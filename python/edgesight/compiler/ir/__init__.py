"""The graph that the compiler works on, and its table of operators."""
