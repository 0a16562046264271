lines: 0.5
pattern: 0.9
floor: 2.7
peak_share: 0.5
seed: 5.0
beta: 1.0
