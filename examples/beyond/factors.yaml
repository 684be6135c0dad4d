# Does the invariance of untrained units extend beyond viewpoint?
# First, in the repository's root: invarlab data fetch modelnet10
kind: unit_invariance
name: Untrained units under five transformations
collection: ../../ModelNet10.zip
transform: [azimuth, x, y, scale, rotation]
models: [{name: alexnet_caffe, seeds: [0, 1, 2]}]
