"""Graph rewrites. Each is exact: the outputs stay the same, bit for bit, for every input."""
