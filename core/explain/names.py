"""The methods of attribution by name, for a command's help to list without loading PyTorch."""

from typing import Literal

Name = Literal[
    "saliency",
    "dp/dx",
    "integrated-gradients",
    "smoothgrad",
    "lrp",
    "grad-cam",
    "occlusion-field",
    "occlusion-height",
    "occlusion-patch",
]
