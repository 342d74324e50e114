# SFPRNet's Table 8: the bands that HFGS-Down's gate reads.
kind: sweep
recipe: sfprnet
set:
  model.parameters.skips: ungated
grid:
  model.parameters.gate_bands: [hl, all]
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
