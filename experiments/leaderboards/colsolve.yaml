# ColSolve's headline figures, with more draws, and the harm that it does to clean images.
protocols:
  - fpa
  - gaussian
  - {name: clean, label: clean-288, parameters: {resize: [288, 320], resized_sets: [m3fd], crop: [288, 288]}}
datasets: [msrs, m3fd, ir700]
draws: 4
samples: synthetic
methods: [none, colsolve]
