# Tuned on 20 crops of BSDS500's training split; each pair is for 10% and 80% noise.
# Written by: python -m benchmarks.quality tune restore DATA_DIR
diagonal_bend: [1.424, 4.266]  # weight of the diagonal second differences
slope: [0.05822, 8.891]  # weight of the first differences along rows and columns
diagonal_slope: [0.1172, 4.781]  # weight of the diagonal first differences
twist: [0.4358, 0.219]  # weight of the mixed third differences
reach: [1.648, 3.693]  # Gaussian sigma, in pixels, over which a difference's size is averaged
floor: [0.0006994, 0.0004905]  # added to each size, as a share of the contrast
evenness: [0.01781, 0.005]  # added to each size, as a share of the local roughness
trust: [2.576, 2.791]  # all weights fall with this power of the local roughness
momentum: [0.1986, 0.841]  # share of its last move that a cell repeats
bend: [1, 1]  # chosen: the second differences along rows and columns are the unit of weight
plate_steps: [8, 2]  # chosen: steps of the thin-plate template, before any steering
steps: [5, 10]  # chosen for speed: steps per round
