# ASCNet's column-mean response curves. Needs --weights A,B, such as the two cells of ascnet-sampling.
kind: response-curves
protocols: [ascnet-gaussian]
datasets: [ir700]
