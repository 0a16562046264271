# Tuned on two thirds of 26 flawed and 24 clean 256x256 crops of AITEX.
# Written by: python -m benchmarks.quality tune defects DATA_DIR
tone_lines: 0.4327  # share of the brightness score that is taken along lines
pattern_lines: 0.7743  # the same for the score of a broken pattern
pattern: 1.049  # weight of a broken pattern against brightness
seed: 5.234  # score, in standard deviations, that a seed needs
floor: 2.866  # lowest score that two firing neighbours capture
peak_share: 0.6121  # the same, as a share of the highest score nearby
beta: 0.3044  # linking strength
