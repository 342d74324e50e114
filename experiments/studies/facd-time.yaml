# FACD's Table 4: time against width.
kind: cost
protocols: [periodic]
methods:
  - facd
  - facd-paper
  - two-circle
  - local-threshold
  - {method: nl-means, parameters: {search: 1, patch: 1, gamma: 500}}
  - wavelet-equalization
  - wavelet-tv
sizes: [[1024, 4096], [1024, 6144], [1024, 8192], [1024, 10240], [1024, 12288]]
repeats: 1
