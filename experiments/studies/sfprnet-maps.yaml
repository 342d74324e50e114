# SFPRNet's maps of SSA's branches and of the gates. It takes --weights.
kind: sfprnet-maps
protocols: [gaussian]
datasets: [ir700]
limit: 8
