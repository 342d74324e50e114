# CMSP's heads, each switched off at test time. It takes --weights.
kind: run
methods:
  - {label: both heads, method: cmsp}
  - {label: column head, method: cmsp, parameters: {heads: column}}
  - {label: pixel head, method: cmsp, parameters: {heads: pixel}}
protocols: [fpa]
datasets: [m3fd, msrs]
draws: 3
limit: 18
samples: synthetic
