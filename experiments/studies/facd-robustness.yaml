# FACD's Table 1: noise on the profile from which the phase is found.
kind: robustness
protocols: [periodic]
datasets: [m3fd, ir700, roadscene]
