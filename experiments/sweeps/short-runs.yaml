# The papers' three networks at full size, for a few minutes each on M3FD: enough to show that they learn.
set:
  trainer.max_steps: 200
  trainer.callbacks: []
  data.steps_per_epoch: 100
  data.dataset: m3fd
  data.protocol: gaussian
  data.crop: [64, 64]
  data.scales: [1]
  data.batch_size: 4
  model.loss: psnr
  model.optimization.lr: 1.0e-3
  model.optimization.schedule: cosine
grid:
  network: [cmsp, sfprnet, ascnet]
score:
  protocols: [fpa, {name: gaussian, label: gaussian-288, parameters: {crop: [288, 288]}}]
  datasets: [msrs]
  limit: 10
  samples: synthetic
