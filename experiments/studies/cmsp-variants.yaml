# CMSP's Table 4: infrared only, plain SPADE and AdaptiveSPADE.
kind: sweep
recipe: cmsp
grid:
  model.parameters.modulation: [none, spade, adaptive]
  seed: [0, 1]
score:
  protocols: [fpa]
  datasets: [msrs, roadscene]
  draws: 4
