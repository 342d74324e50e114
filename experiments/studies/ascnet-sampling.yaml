# ASCNet's asymmetric sampling against the symmetric form. ascnet-response draws the trained cells' curves.
kind: sweep
recipe: ascnet
grid:
  model.parameters.upsampling: [pixel-shuffle, haar]
score:
  protocols: [ascnet-gaussian, ascnet-uniform, short-period]
  datasets: [ir700, dls-nuc, icsrn]
