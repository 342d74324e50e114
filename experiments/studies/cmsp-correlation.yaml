# CMSP's Table 1: blockwise correlation of visible and infrared edges.
kind: correlation
protocols: [clean]
datasets: [m3fd, msrs, roadscene]
