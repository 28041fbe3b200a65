"""File formats end here: what comes out is a graph or plain arrays."""
