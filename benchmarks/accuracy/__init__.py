"""What the face detectors get right, beyond the public benchmarks."""
