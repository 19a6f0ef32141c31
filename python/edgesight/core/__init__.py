"""What every other package builds on: errors, files, frames, detections and manifests."""
