"""The Taskonomy encoders (Zamir et al., CVPR 2018): one architecture, trained on 24 tasks.

Its tensors would load into a stock ResNet-50, but its strides and pooling are different.
"""

from collections import OrderedDict

from torch import Tensor, nn

from invarlab_features.zoo.architecture import Architecture, require_weights
from invarlab_features.zoo.interface import Entry, Preprocessing
from invarlab_features.zoo.weight_files import WebFile

FAMILY = "taskonomy"
FOLDER = "https://github.com/alexsax/visual-prior/raw/networks/assets/pytorch"
SHA256 = {
    "autoencoding": "e35146c09253720e97c0a7f8ee4e896ac931f5faa1449df003d81e6089ac6307",
    "class_object": "4a4e42dad58066039a0d2f9d128bb32e93a7e4aa52edb2d2a07bcdd1a6536c18",
    "class_scene": "ad85764467cddafd98211313ceddebb98adf2a6bee2cedfe0b922a37ae65eaf8",
    "curvature": "3767cf5d06d9c6bca859631eb5a3c368d66abeb15542171b94188ffbe47d7571",
    "denoising": "b64cab95af4a2c565066a7e8effaf37d6586c3b9389b47fff9376478d849db38",
    "depth_euclidean": "88f18d41313de7dbc88314a7f0feec3023047303d94d73eb8622dc40334ef149",
    "depth_zbuffer": "cc343a8ed622fd7ee3ce54398be8682bbbbfb5d11fa80e8d03a56a5ae4e11b09",
    "edge_occlusion": "5ac3f3e918131f61e01fe95e49f462ae2fc56aa463f8d353ca84cd4e248b9c08",
    "edge_texture": "be2d686a6a4dfebe968d16146a17176eba37e29f736d5cd9a714317c93718810",
    "egomotion": "9aa647c34bf98f9e491e0b37890d77566f6ae35ccf41d9375c674511318d571c",
    "fixated_pose": "78cf321518abc16f9f4782b9e5d4e8f5d6966c373d951928a26f872e55297567",
    "inpainting": "bf96fbaaea9268a820a19a1d13dbf6af31798f8983c6d9203c00fab2d236a142",
    "jigsaw": "0c2b342c9080f8713c178b04aa6c581ed3a0112fecaf78edc4c04e0a90516e39",
    "keypoints2d": "6b77695acff4c84091c484a7b128a1e28a7e9c36243eda278598f582cf667fe0",
    "keypoints3d": "7e3f1ec97b82ae30030b7ea4fec2dc606b71497d8c0335d05f0be3dc909d000d",
    "nonfixated_pose": "3433a600ca9ff384b9898e55d86a186d572c2ebbe4701489a373933e3cfd5b8b",
    "normal": "f5e2c7737e4948e3b2a822f584892c342eaabbe66661576ba50db7cdd40561c5",
    "point_matching": "4bd2a6b2909d9998fabaf0278ab568f42f2b692a648e28555ede6c6cda5361f4",
    "reshading": "de456246e171dc8407fb2951539aa60d75925ae0f1dbb43f110b7768398b36a6",
    "room_layout": "1e1662f43b834261464b1825227a04efba59b50cc8883bee9adc3ddafd4796c1",
    "segment_semantic": "bb3007244520fc89cd111e099744a22b1e5c98cd83ed3f116fbff6376d220127",
    "segment_unsup25d": "7d12d2500c18c003ffc23943214f5dfd74932f0e3d03dde2c3a81ebc406e31a0",
    "segment_unsup2d": "b679053a920e8bcabf0cd454606098ae85341e054080f2be29473971d4265964",
    "vanishing_point": "afd2ae9b71d46a54efc5231b3e38ebc3e35bfab78cb0a78d9b75863a240b19a8",
}
# Width, blocks, and the stride of the last block.
STAGES = ((64, 3, 2), (128, 4, 2), (256, 6, 1), (512, 3, 1))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.conv1 = nn.Conv2d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = nn.Conv2d(width, outputs, 1, bias=False)
        self.bn3 = nn.BatchNorm2d(outputs)
        self.relu = nn.ReLU(inplace=True)
        shortcut: list[nn.Module] = []
        if inputs != outputs:
            shortcut = [nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs)]
        elif stride > 1:
            shortcut = [nn.MaxPool2d(1, stride)]
        self.downsample = nn.Sequential(*shortcut) if shortcut else None

    def forward(self, given: Tensor) -> Tensor:
        branch: Tensor = self.relu(self.bn1(self.conv1(given)))
        branch = self.relu(self.bn2(self.conv2(branch)))
        branch = self.bn3(self.conv3(branch))
        branch += self.downsample(given) if self.downsample else given
        output: Tensor = self.relu(branch)
        return output


class Encoder(Architecture):
    family = structure = weights = training = FAMILY
    version = "1"
    preprocessing = Preprocessing(256, "bilinear", (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

    def __init__(self, task: str) -> None:
        self.source = WebFile(f"{FOLDER}/{task}_encoder-{SHA256[task]}.pth")

    def build(self, size: int, classes: int | None) -> nn.Module:
        parts: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False),
            bn1=nn.BatchNorm2d(64),
            relu=nn.ReLU(inplace=True),
            maxpool=nn.MaxPool2d(3, stride=2, ceil_mode=True),
        )
        channels = 64
        for number, (width, n_blocks, last_stride) in enumerate(STAGES, 1):
            blocks = []
            for stride in [1] * (n_blocks - 1) + [last_stride]:
                blocks.append(Bottleneck(channels, width, stride))
                channels = 4 * width
            parts[f"layer{number}"] = nn.Sequential(*blocks)
        parts.update(
            compress1=nn.Conv2d(channels, 8, 3, padding=1, bias=False),
            compress_bn=nn.BatchNorm2d(8),
            relu1=nn.ReLU(inplace=True),
            groupnorm=nn.GroupNorm(8, 8, affine=False),
        )
        return nn.Sequential(parts)


def entries(search: str) -> list[Entry]:
    return [Entry(task, FAMILY, (FAMILY, "random")) for task in SHA256]


def find(name: str, weights: str) -> Architecture | None:
    task = name.removeprefix(f"{FAMILY}:")
    if task not in SHA256:
        return None
    require_weights(name, weights, [FAMILY, "random"])
    return Encoder(task)
