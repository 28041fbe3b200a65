"""The output folder: what it records about a build, and how it is written and read back."""
