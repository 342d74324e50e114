# SFPRNet's Table 4: SSA against other attentions.
kind: sweep
recipe: sfprnet
set:
  model.parameters.downsampling: conv
  model.parameters.skips: ungated
grid:
  model.parameters.attention: [sca, cbam, ea, rcssc, ssa]
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
