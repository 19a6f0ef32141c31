"""The recipe for `nano`, the face detector inside the package."""
