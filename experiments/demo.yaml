# A narrow CMSP on the embedded scenes: about a minute on two cores, and no download.
trainer:
  default_root_dir: runs/demo
  max_steps: 400
model:
  class_path: lit_models.Destriper
  init_args:
    method: cmsp
    parameters: {width: 8}
    loss: l1
    guide_dropout: 0.3
    optimization: {name: adamw, lr: 4.0e-3, schedule: cosine, warmup: 0.05}
data:
  class_path: datamodules.StripeDataModule
  init_args:
    dataset: synthetic
    protocol: fpa
    crop: [144, 64]
    batch_size: 4
    steps_per_epoch: 200
