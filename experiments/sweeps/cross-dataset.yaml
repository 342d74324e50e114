# Two networks × three training sets, each scored on all three. A cell trains for four to seven minutes of one core.
set:
  trainer.gradient_clip_val: 1
  trainer.limit_val_batches: 4
  model.optimization: {name: muon, lr: 2.0e-3, betas: [0.9, 0.98], schedule: linear, warmup: 0.03}
  data.protocol: gaussian
  data.own_stripes: keep
  data.flip_up_down: true
  data.quarter_turns: 0
  data.scales: [1]
  data.shapes: null
  data.steps_per_epoch: 500
grid:
  network:
    colsolve: {network: colsolve, model.start_from: null, data.crop: [288, 288], data.batch_size: 3, trainer.max_steps: 1500}
    sfprnet: {network: sfprnet, data.crop: [128, 64], data.batch_size: 4, trainer.max_steps: 1000, trainer.precision: bf16-mixed}
  dataset: [m3fd, msrs, ir700]
jobs: 2
score:
  protocols: [{name: gaussian, label: gaussian-288, parameters: {crop: [288, 288]}}]
  datasets: [m3fd, msrs, ir700]
  draws: 2
  limit: 20
  samples: synthetic
  methods: [none, colsolve]
