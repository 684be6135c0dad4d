"""From posed meshes to finished, calibrated images."""
