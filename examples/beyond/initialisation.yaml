# How do the counts of selective units depend on how the weights are drawn?
# First, in the repository's root: invarlab data fetch modelnet10
kind: unit_invariance
name: Untrained units under six initialisations
collection: ../../ModelNet10.zip
models:
  - name: alexnet_caffe
    seeds: [0, 1, 2]
    initialisation: {scheme: [lecun, he, xavier], distribution: [normal, uniform]}
analyses: [selectivity, unit_types]
