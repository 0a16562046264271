# Tuned on two thirds of 26 flawed and 24 clean 256x256 crops of AITEX, and four generated flaws.
# Written by: python -m benchmarks.quality tune defects DATA_DIR
seed_lines: 0.6292  # share of a seed's score that is taken along lines
tone_lines: 0.296  # the same for an outline drawn by brightness
pattern_lines: 0.7073  # the same for an outline drawn by a broken pattern
pattern: 1.051  # weight of a broken pattern against brightness
seed: 5.64  # score, in standard deviations, that a seed needs
inhibition: 0.8854  # weight of a score over that of its surroundings, which narrows outlines
floor: 3.081  # lowest score that two firing neighbours capture
peak_share: 0.5803  # the same, as a share of the highest score nearby
beta: 0.5363  # linking strength
