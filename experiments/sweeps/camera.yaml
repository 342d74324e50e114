# What fine-tuning gains on a camera unlike ColSolve's training images: MSRS, which is dark and compressed.
recipe: camera
grid:
  dataset: [msrs]
score:
  protocols: [fpa]
  datasets: [msrs]
  draws: 4
  samples: synthetic
  methods: [none, colsolve]
