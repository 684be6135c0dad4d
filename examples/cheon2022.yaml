# The full design of Cheon, Baek & Paik (2022). Every size and threshold is a default.
# First, in the repository's root: invarlab data fetch modelnet10
kind: unit_invariance
name: Invariance of object detection in untrained networks
collection: ../ModelNet10.zip
models:
  - name: alexnet_caffe
    weights: random
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
layers: [relu5]
targets: [toilet, sofa, monitor]
analyses:
  - selectivity
  - clustering
  - unit_types
  - effective_range
  - preferred_features
  - connectivity
  - hierarchy
  - detection

# The preferred features are 120 million probes. Without a GPU, start with fewer:
# preferred_features: {networks: 2, targets: [toilet]}
