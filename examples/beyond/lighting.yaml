# How do the counts of selective units depend on the light?
# First, in the repository's root: invarlab data fetch modelnet10
kind: unit_invariance
name: Untrained units under four lights
collection: ../../ModelNet10.zip
stimuli: {light: [camera, [0, 1, 0.2], [0, 1, 1], [1, 1, 1]]}
models: [{name: alexnet_caffe, seeds: [0, 1, 2]}]
analyses: [selectivity, unit_types]
