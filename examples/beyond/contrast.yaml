# How do the counts of selective units depend on the contrast within objects?
# First, in the repository's root: invarlab data fetch modelnet10
kind: unit_invariance
name: Untrained units at three object contrasts
collection: ../../ModelNet10.zip
stimuli: {object_sd: [12.75, 25.5, 51]}
models: [{name: alexnet_caffe, seeds: [0, 1, 2]}]
analyses: [selectivity, unit_types]
