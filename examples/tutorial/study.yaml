# Run `python prepare.py` in this folder first. docs/tutorial.md explains it.
kind: pattern_invariance
name: Invariance over training
collection: ./objects
transform:
  rotation: [0, 45, 90, 135, 180]
  x: [-0.2, -0.1, 0, 0.1, 0.2]
  scale: [0.7, 1, 1.4]
presentation: {size: 96, object_size: 0.6}
models:
  - name: shufflenet_v2_x0_5
    checkpoints: ./checkpoints/step*.pt
    preprocessing: {size: 48}
layers: [maxpool, stage2, stage3, stage4, conv5, fc]
recordings: {rotation: ./rois.csv}
