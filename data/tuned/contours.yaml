# Tuned on PROVISIONAL, not by the command below.
# Written by: python -m benchmarks.quality tune contours DATA_DIR
contrast: [3.019, -2.289, 1.631, -2.42]
grain: [1.209, -1.64, -0.03143, 0.9265]
coherence: [0.3906, 0.6998, 0.06959, -0.5698]
saturation: [-1.905, 0.1296, 0.4383, 0.4486]
lightness_step: [-0.3122, 0.2324, -0.0009679, 0.03716]
colour_step: [-0.1628, 0.4976, 0.2874, 0.2261]
grain_step: [0.2382, 0.324, 0.1517, -0.001102]
contrast_step: [0.003476, 0.06308, 0.1795, 0.25]
orientation_step: [0.1589, 0.4428, 0.1534, -0.1217]
bias: 5.096
threshold: 0.6
beta: 1.7
