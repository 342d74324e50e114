# Ours: facd with no calibration frame, on strips of 12 periods.
kind: blind
protocols: [periodic]
datasets: [m3fd, ir700, roadscene]
