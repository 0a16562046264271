# Tuned on the 200 images of BSDS500's train split, and generated shapes.
# Written by: python -m benchmarks.quality tune contours DATA_DIR
contrast: [1.4, 0.1779, 0.973, 0.789, 1.057]  # weights, finest scale first, of the size of the colour gradient
contrast_beside: [0.1011, -0.7624, -0.5554, -0.06591, -0.7205]  # weights, finest scale first, of the gradient on the two flanks, which inhibits
contrast_along: [0.5055, 0.1447, -0.3343, 0.06983, -0.5377]  # weights, finest scale first, of the gradient ahead and behind
contrast_change: [-0.1269, -0.03519, 0.2752, 0.2231, 0.06189]  # weights, finest scale first, of the gradient's change along the line
grain: [1.59, -0.562, -0.7829, -0.4767, 0.719]  # weights, finest scale first, of the amount of fine texture
grain_beside: [-0.6493, 0.3177, 0.1997, -0.03846, 0.08064]  # weights, finest scale first, of the grain on the two flanks
grain_step: [0.04745, 0.3359, 0.2502, 0.08321, -0.1876]  # weights, finest scale first, of the grain's change across the line
grain_change: [0.3627, 0.2871, -0.07418, -0.1209, -0.2607]  # weights, finest scale first, of the grain's change along the line
edges_beside: [0.05765, -0.456, -0.4869, -0.6736, 0.1558]  # weights, finest scale first, of how parallel to the line the edges on its flanks are
edges_along: [-0.02975, 0.7662, 0.6809, -0.01659, -0.206]  # weights, finest scale first, of how well the edges ahead and behind continue it
fibres_along: [0.4419, -0.1707, -0.3554, 0.3676, -0.3329]  # weights, finest scale first, of how well the fine texture ahead and behind continues it
fibre_step: [0.2007, 0.5328, 0.7233, 0.3997, -0.6784]  # weights, finest scale first, of the change of the fine texture's direction across the line
lightness_step: [-1.797, 0.2939, 0.5503, 0.7783, 0.006437]  # weights, finest scale first, of the change of lightness across the line
hue_step: [0.01251, 0.1586, 0.1374, 0.03325, 0.01782]  # weights, finest scale first, of the change of hue across the line
colour_change: [0.1915, 0.1094, 0.09652, 0.1126, -0.03685]  # weights, finest scale first, of the change of lightness and colour along the line
saturation: [-0.5277, -0.08964, 0.04154, -0.1472, 0.2057]  # weights, finest scale first, of the distance from grey
bias: 0.1098  # added to the log odds
grey_bias: 0.5496  # added too, for a picture without colour
threshold: 0.3011  # the odds at which a neuron fires by itself
beta: 1.497  # linking strength
