# Tuned on the 200 images of BSDS500's train split, and generated shapes.
# Written by: python -m benchmarks.quality tune contours DATA_DIR
contrast: [2.584, -0.8273, 0.01065, -1.92]  # weights, finest scale first, of the local colour gradient; its coarse scales are the inhibiting surround
grain: [1.245, -1.635, 0.3809, 0.262]  # weights, finest scale first, of the amount of fine texture
coherence: [0.8695, 0.7444, 0.5139, -1.197]  # weights, finest scale first, of how parallel the gradients are
saturation: [-0.9923, -0.415, 0.1441, 0.4633]  # weights, finest scale first, of the distance from grey
lightness_step: [-0.4026, 0.3702, 0.08982, 0.3093]  # weights, finest scale first, of the gradient of lightness
colour_step: [0.038, 0.284, 0.1496, 0.2852]  # weights, finest scale first, of the gradient of the two colour channels
grain_step: [0.107, 0.1401, 0.04774, -0.5061]  # weights, finest scale first, of the gradient of fine texture
contrast_step: [0.001475, 0.1952, 0.3431, 0.3769]  # weights, finest scale first, of the gradient of coarser texture
orientation_step: [0.09653, 0.3462, 0.3294, -0.2423]  # weights, finest scale first, of the gradient of the texture's direction
bias: 3.608  # added to the log odds
grey_bias: 1.141  # added too, for a picture without colour
threshold: 0.3675  # the odds at which a neuron fires by itself
beta: 2.084  # linking strength
