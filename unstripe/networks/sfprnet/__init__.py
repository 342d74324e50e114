"""SFPRNet: "A Spatio-Frequency Synergistic Progressive Restoration Network for Infrared Image Destriping".

SSA, HFGS-Down and SSR follow the authors' published modules. The backbone and SSR-Lite are
reconstructions that meet every parameter count in the paper.
"""

from unstripe.networks.sfprnet.attention import SSA
from unstripe.networks.sfprnet.downsampling import HFGSDown
from unstripe.networks.sfprnet.network import SFPRNet
from unstripe.networks.sfprnet.skips import SSR

__all__ = ["SSA", "SSR", "HFGSDown", "SFPRNet"]
