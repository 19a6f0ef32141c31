"""The recipe for `nano`, the project's own face detector."""
