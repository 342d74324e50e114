# The branches of ASCNet's CNCM.
kind: sweep
recipe: ascnet
grid:
  cncm:
    whole: {}
    no-column: {model.parameters.branches: [spatial, calibration]}
    no-spatial: {model.parameters.branches: [column, calibration]}
    no-calibration: {model.parameters.branches: [column, spatial]}
    absent: {model.parameters.cncm: false}
score:
  protocols: [ascnet-gaussian, ascnet-uniform, short-period]
  datasets: [ir700, dls-nuc, icsrn]
