"""NPU simulators. They see bus accesses and memory, never a graph, a plan or an encoder."""
