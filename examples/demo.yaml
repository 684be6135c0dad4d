# A small unit study on procedural furniture. It needs no download: `make demo` runs it.
kind: unit_invariance
name: Viewpoint invariance in untrained networks
collection: builtin:furniture
models: [{name: alexnet_caffe, weights: random, seeds: [0, 1, 2]}]
layers: [relu5]
targets: [toilet, sofa, monitor]

# Fewer identities and azimuths than the published design, to suit two cores.
selectivity: {identities: 100}
unit_types: {identities: 40}
effective_range: {step: 30, held_out_identities: 25}
