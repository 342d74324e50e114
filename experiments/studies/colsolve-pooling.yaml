# Ours: one correction from 12 frames of a sensor, against each frame alone. PSNR in dB.
kind: pooling
protocols: [fpa]
datasets: [msrs]
draws: 4
