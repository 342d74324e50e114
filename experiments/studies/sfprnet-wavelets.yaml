# SFPRNet's Table 6: the wavelet of HFGS-Down.
kind: sweep
recipe: sfprnet
set:
  model.parameters.skips: ungated
grid:
  model.parameters.wavelet: [haar, db2, sym5, coif1]
score:
  protocols: [gaussian]
  datasets: [ir700, espol, dls-nuc, icsrn, flir]
  draws: 4
