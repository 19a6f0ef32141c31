"""edgesight against other runtimes."""
