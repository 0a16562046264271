# Tuned on two thirds of DIBCO 2009-2011, with spoilt and rescaled copies, and generated discs.
# Written by: python -m benchmarks.quality tune adaptive DATA_DIR
ridge: 2.031  # weight of depth over that of the surroundings, which favours hairlines
rim: 0.2318  # weight of the slope, which moves outlines outwards
gain: 0.5459  # stimulus of a pixel that lies on the surface
thin_gain: 0.2645  # added to gain, over the width in pixels (8 at least)
seed_slope: 0.5979  # slope that a seed needs, over that of a typical outline
seed_depth: 0.824  # depth that a seed needs
beta: 0.2297  # linking strength
