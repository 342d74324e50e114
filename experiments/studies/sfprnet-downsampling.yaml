# SFPRNet's Table 7: the first downsampler.
kind: sweep
recipe: sfprnet
set:
  model.parameters.skips: ungated
grid:
  model.parameters.downsampling: [conv, dwt, conv+dwt, hfgs]
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
