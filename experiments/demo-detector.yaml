# The shipped demonstration detector, on the embedded scenes without stripes.
trainer:
  default_root_dir: runs/demo-detector
  max_steps: 1500
model:
  class_path: benchmark.detection.training.DetectorTraining
  init_args:
    detector: spotter
    optimization: {name: adamw, lr: 5.0e-3, schedule: cosine, warmup: 0.05}
data:
  class_path: datamodules.StripeDataModule
  init_args:
    dataset: synthetic
    protocol: clean
    crop: 64
    aimed: 0.4
    batch_size: 16
    steps_per_epoch: 500
