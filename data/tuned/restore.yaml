# Tuned on 20 crops of BSDS500's training split; each pair is for 10% and 80% noise.
# Written by: python -m benchmarks.quality tune restore DATA_DIR
diagonal_bend: [1.289, 4.832]  # weight of the diagonal second differences
slope: [0.02, 7.82]  # weight of the first differences along rows and columns
diagonal_slope: [0.2383, 1.955]  # weight of the diagonal first differences
twist: [0.4215, 0.1845]  # weight of the mixed third differences
reach: [1.545, 3.633]  # Gaussian sigma, in pixels, over which a difference's size is averaged
floor: [0.0002706, 0.0002117]  # added to each size, as a share of the contrast
evenness: [0.03042, 0.00686]  # added to each size, as a share of the local roughness
trust: [2.464, 2.807]  # all weights fall with this power of the local roughness
momentum: [0.1036, 0.85]  # share of its last move that a cell repeats
bend: [1, 1]  # chosen: the second differences along rows and columns are the unit of weight
plate_steps: [8, 2]  # chosen: steps of the thin-plate template, before any steering
steps: [6, 13]  # chosen for speed: steps per round
