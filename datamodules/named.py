"""A LightningDataModule for each of the papers' main sets. Their layouts are declared in ``catalog``."""

from datamodules.module import StripeDataModule


class M3FDDataModule(StripeDataModule):
    """M3FD (Liu et al., CVPR 2022): aligned infrared and visible street scenes."""

    default_dataset = "m3fd"


class MSRSDataModule(StripeDataModule):
    """MSRS (Tang et al., 2022): aligned road scenes by day and night."""

    default_dataset = "msrs"


class LynredDataModule(StripeDataModule):
    """Lynred Mobility's detection subset."""

    default_dataset = "lynred"


class IR700DataModule(StripeDataModule):
    """IR700: 700 infrared frames, with no visible partners."""

    default_dataset = "ir700"


class IRSTDID800DataModule(StripeDataModule):
    """IRSTDID-800 (Yuan et al.): real stripes and small targets. It has only a test loader."""

    default_dataset = "irstdid-800"
