# ColSolve's last stage of training, with more of the stripes under which it is weakest.
# It is scored beside the shipped weights on validation images, since those decide which weights ship.
recipe: colsolve
set:
  trainer.max_steps: 5000
  trainer.limit_val_batches: 4
  data.protocol: datamodules.stripes.Blend
grid:
  stripes:
    blend: {data.protocol_parameters: {weights: {varied: 12, cubic: 4, fpa: 2, mixed: 1, clean: 1}}}
score:
  split: val
  protocols:
    - fpa
    - cubic
    - gaussian
    - {name: mixed, label: mixed-288, parameters: {crop: [288, 288]}}
    - {name: short-period, label: short-period-288, parameters: {crop: [288, 288]}}
    - {name: clean, label: clean-288, parameters: {crop: [288, 288]}}
  datasets: [m3fd, msrs, ir700, icsrn, dls-nuc, roadscene]
  draws: 3
  limit: 10
  samples: synthetic
  methods: [none, colsolve]
