# The first two rows of the study sfprnet-modules at a budget for a CPU: three minutes of one core a cell, if it has bfloat16.
recipe: sfprnet
set:
  trainer.max_steps: 600
  trainer.precision: bf16-mixed
  trainer.gradient_clip_val: 1
  trainer.limit_val_batches: 4
  model.optimization: {name: muon, lr: 2.0e-3, betas: [0.9, 0.98], schedule: linear, warmup: 0.03}
  model.parameters.downsampling: conv
  model.parameters.skips: ungated
  data.dataset: {ir700: 600, dls-nuc: 93, icsrn: 42}
  data.crop: [128, 64]
  data.batch_size: 4
  data.steps_per_epoch: 300
grid:
  model.parameters.attention: [sca, ssa]
  seed: [0, 1]
jobs: 2
score:
  protocols: [{name: gaussian, label: gaussian-288, parameters: {crop: [288, 288]}}]
  datasets: [ir700, dls-nuc, icsrn, flir]
  draws: 3
  limit: 20
  samples: synthetic
