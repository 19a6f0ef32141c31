"""What developers run now and then: calibrating, benchmarking, exporting and training."""
