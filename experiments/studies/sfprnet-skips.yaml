# SFPRNet's Table 9: the gates on the skips.
kind: sweep
recipe: sfprnet
set:
  model.parameters.downsampling: conv
grid:
  model.parameters.skips: [ungated, lite, ssr, mixed]
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
