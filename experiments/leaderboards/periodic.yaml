# FACD, its paper's five rivals and ColSolve, on the long wave.
protocols: [periodic]
datasets: [m3fd, ir700, roadscene, msrs]
samples: synthetic
methods:
  - none
  - colsolve
  - facd
  - facd-paper
  - two-circle
  - local-threshold
  - {method: nl-means, parameters: {search: 1, patch: 1, gamma: 500}}
  - wavelet-equalization
  - wavelet-tv
