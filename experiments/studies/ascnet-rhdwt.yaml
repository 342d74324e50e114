# The two branches of ASCNet's RHDWT.
kind: sweep
recipe: ascnet
grid:
  model.parameters.downsampling: [rhdwt, wavelet, strided]
score:
  protocols: [ascnet-gaussian, ascnet-uniform, short-period]
  datasets: [ir700, dls-nuc, icsrn]
