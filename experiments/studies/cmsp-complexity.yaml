# CMSP's Table 6: parameters, FLOPs and time at 288×288.
kind: cost
methods:
  - cmsp
  - {label: cmsp (infrared only), method: cmsp, parameters: {modulation: none}}
  - ascnet
  - destripe-cyclegan
  - dls-nuc
  - d1wls
  - sfprnet
  - colsolve
sizes: [[288, 288]]
