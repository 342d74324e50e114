"""Stripe models, and the named protocols that fix how they are used."""

from datamodules.stripes.blend import Blend
from datamodules.stripes.pattern import Dice, Pattern, StripeModel
from datamodules.stripes.protocols import PROTOCOLS, Protocol, make_protocol

__all__ = ["PROTOCOLS", "Blend", "Dice", "Pattern", "Protocol", "StripeModel", "make_protocol"]
