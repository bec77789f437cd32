"""Real web applications on loopback, with planted leaks of synthetic data. Each module holds one site."""
