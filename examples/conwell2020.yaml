# The survey of Conwell & Alvarez (2020): 84 networks, eight objects, five rotations.
# The trained weights are about 9 GB, and download once.
kind: pattern_invariance
name: Orientation invariance in 84 networks

# The study's own images are not public. For yours, name a folder with one image or mesh for each
# object, as in `collection: ./objects`, and remove `presentation`.
collection: builtin:furniture
presentation: {classes: [bed, chair, desk, lamp, monitor, sofa, table, toilet], per_class: 1}
transform: {rotation: [0, 45, 90, 135, 180]}
reference: 0

# Nor are its fMRI data. With regions named EVC and LOC, the report adds likeness and crossover.
# recordings: [./rois.csv]

models:
  # Trained on ImageNet
  - {name: alexnet, weights: imagenet}
  - {name: vgg11, weights: imagenet}
  - {name: vgg13, weights: imagenet}
  - {name: vgg16, weights: imagenet}
  - {name: vgg19, weights: imagenet}
  - {name: vgg11_bn, weights: imagenet}
  - {name: vgg13_bn, weights: imagenet}
  - {name: vgg16_bn, weights: imagenet}
  - {name: vgg19_bn, weights: imagenet}
  - {name: resnet18, weights: imagenet}
  - {name: resnet34, weights: imagenet}
  - {name: resnet50, weights: imagenet}
  - {name: resnet101, weights: imagenet}
  - {name: resnet152, weights: imagenet}
  - {name: squeezenet1_0, weights: imagenet}
  - {name: squeezenet1_1, weights: imagenet}
  - {name: densenet121, weights: imagenet}
  - {name: densenet161, weights: imagenet}
  - {name: densenet169, weights: imagenet}
  - {name: densenet201, weights: imagenet}
  - {name: googlenet, weights: imagenet}
  - {name: shufflenet_v2_x0_5, weights: imagenet}
  - {name: shufflenet_v2_x1_0, weights: imagenet}
  - {name: mobilenet_v2, weights: imagenet}
  - {name: resnext50_32x4d, weights: imagenet}
  - {name: resnext101_32x8d, weights: imagenet}
  - {name: wide_resnet50_2, weights: imagenet}
  - {name: wide_resnet101_2, weights: imagenet}
  - {name: mnasnet0_5, weights: imagenet}
  - {name: mnasnet1_0, weights: imagenet}
  # Untrained
  - {name: alexnet, weights: random}
  - {name: vgg11, weights: random}
  - {name: vgg13, weights: random}
  - {name: vgg16, weights: random}
  - {name: vgg19, weights: random}
  - {name: vgg11_bn, weights: random}
  - {name: vgg13_bn, weights: random}
  - {name: vgg16_bn, weights: random}
  - {name: vgg19_bn, weights: random}
  - {name: resnet18, weights: random}
  - {name: resnet34, weights: random}
  - {name: resnet50, weights: random}
  - {name: resnet101, weights: random}
  - {name: resnet152, weights: random}
  - {name: squeezenet1_0, weights: random}
  - {name: squeezenet1_1, weights: random}
  - {name: densenet121, weights: random}
  - {name: densenet161, weights: random}
  - {name: densenet169, weights: random}
  - {name: densenet201, weights: random}
  - {name: googlenet, weights: random}
  - {name: shufflenet_v2_x0_5, weights: random}
  - {name: shufflenet_v2_x1_0, weights: random}
  - {name: mobilenet_v2, weights: random}
  - {name: resnext50_32x4d, weights: random}
  - {name: resnext101_32x8d, weights: random}
  - {name: wide_resnet50_2, weights: random}
  - {name: wide_resnet101_2, weights: random}
  - {name: mnasnet0_5, weights: random}
  - {name: mnasnet1_0, weights: random}
  # Taskonomy encoders
  - {name: autoencoding}
  - {name: class_object}
  - {name: class_scene}
  - {name: curvature}
  - {name: denoising}
  - {name: depth_euclidean}
  - {name: depth_zbuffer}
  - {name: edge_occlusion}
  - {name: edge_texture}
  - {name: egomotion}
  - {name: fixated_pose}
  - {name: inpainting}
  - {name: jigsaw}
  - {name: keypoints2d}
  - {name: keypoints3d}
  - {name: nonfixated_pose}
  - {name: normal}
  - {name: point_matching}
  - {name: reshading}
  - {name: room_layout}
  - {name: segment_semantic}
  - {name: segment_unsup25d}
  - {name: segment_unsup2d}
  - {name: vanishing_point}
