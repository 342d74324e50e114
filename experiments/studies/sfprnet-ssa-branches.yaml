# SFPRNet's Table 5: the branches of SSA.
kind: sweep
recipe: sfprnet
set:
  model.parameters.downsampling: conv
  model.parameters.skips: ungated
grid:
  branches:
    none: {model.parameters.attention: sca}
    mean: {model.parameters.ssa_branches: mean}
    mean+max: {model.parameters.ssa_branches: mean+max}
    all: {}
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
