"""The convolutional layers of the original, two-group AlexNet (not torchvision's)."""

from invarlab_features.engine.architecture import Architecture, Stage
from invarlab_features.engine.interface import Floats

ARCHITECTURE = Architecture(
    name="alexnet_caffe",
    channel_means=(122.7, 116.7, 104.0),
    stages=(
        # name, input channels, input size, channels
        Stage("relu1", 3, 227, 96, kernel=11, stride=4, pad=0, groups=1, pooled=True),
        Stage("relu2", 96, 27, 256, kernel=5, stride=1, pad=2, groups=2, pooled=True),
        Stage("relu3", 256, 13, 384, kernel=3, stride=1, pad=1, groups=1, pooled=False),
        Stage("relu4", 384, 13, 384, kernel=3, stride=1, pad=1, groups=2, pooled=False),
        Stage("relu5", 384, 13, 256, kernel=3, stride=1, pad=1, groups=2, pooled=False),
    ),
)


def weights(seed: int) -> dict[str, Floats]:
    """The random network's RGB kernels in PyTorch's layout, by the name of the layer they feed."""
    return ARCHITECTURE.random_weights(seed)
