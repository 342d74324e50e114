"""LightningModules, losses and callbacks, and the ``unstripe-train`` command."""

from lit_models.colsolve import ColSolveDestriper
from lit_models.cyclegan import UnpairedDestriper
from lit_models.destriper import Destriper
from lit_models.optimization import Optimization

__all__ = ["ColSolveDestriper", "Destriper", "Optimization", "UnpairedDestriper"]
