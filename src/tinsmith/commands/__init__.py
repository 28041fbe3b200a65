"""The public functions. Each returns a dataclass or raises `TinsmithError`, and none prints."""
