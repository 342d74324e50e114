# SFPRNet's Table 3: its three modules, added to the baseline in turn.
kind: sweep
recipe: sfprnet
set:
  model.parameters.downsampling: conv
  model.parameters.skips: ungated
grid:
  modules:
    baseline: {model.parameters.attention: sca}
    ssa: {}
    ssa+hfgs: {model.parameters.downsampling: hfgs}
    ssa+ssr: {model.parameters.skips: mixed}
    all: {model.parameters.downsampling: hfgs, model.parameters.skips: mixed}
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
