"""Builds an output folder's sources as they stand, runs them, and compares with the reference."""
