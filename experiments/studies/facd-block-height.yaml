# FACD's Figure 9: the height of the blocks that are correlated.
kind: block-height
protocols: [periodic]
datasets: [m3fd, ir700, roadscene]
