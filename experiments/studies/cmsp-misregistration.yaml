# CMSP's Table 5: the visible image shifted on both axes at test time. It takes --weights.
kind: run
methods:
  - {label: shift 0, method: cmsp, guide_shift: 0}
  - {label: shift 1, method: cmsp, guide_shift: 1}
  - {label: shift 2, method: cmsp, guide_shift: 2}
  - {label: shift 4, method: cmsp, guide_shift: 4}
  - {label: shift 8, method: cmsp, guide_shift: 8}
protocols: [fpa]
datasets: [m3fd, msrs]
draws: 3
limit: 18
samples: synthetic
