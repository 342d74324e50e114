# The study cmsp-variants at a budget for a CPU: up to twelve minutes of one core a cell, if it has bfloat16.
recipe: cmsp
set:
  trainer.max_steps: 1800
  trainer.precision: bf16-mixed
  trainer.gradient_clip_val: 1
  trainer.limit_val_batches: 4
  model.optimization: {name: muon, lr: 2.0e-3, betas: [0.9, 0.98], schedule: linear, warmup: 0.03}
  data.dataset: {m3fd: 1, msrs: 1, roadscene: 1}
  data.flip_up_down: true
  data.crop: [128, 64]
  data.batch_size: 4
  data.steps_per_epoch: 600
grid:
  model.parameters.modulation: [none, spade, adaptive]
  seed: [0, 1]
jobs: 2
score:
  protocols: [fpa]
  datasets: [msrs, roadscene]
  draws: 2
  limit: 30
  samples: synthetic
