"""Compile neural networks into verified C for microcontrollers."""
