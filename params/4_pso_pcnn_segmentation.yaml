# Paper 4: a pulse-coupled network tuned by a swarm. Each value is stated by the paper, or chosen here where it is silent.

seed: 0  # Chosen. The first of the seeds of the scenes and searches.
image: astronaut  # Chosen, as a stand-in for Lena. A bundled name or a path.
value_range: null  # Chosen. Black and white of your own image, such as [0, 4095]; null takes them from its type.
longest: 256  # Chosen. The photograph is reduced to this many pixels on its longer side.

# The search
particles: 30  # Stated. Size of the swarm.
iterations: 20  # Stated. Moves of the swarm.
fitness: variance  # Stated, for the photograph; the scenes use it too. Or entropy, or cross-entropy.
fabric_fitness: entropy  # Stated, for fabric.
frame: fired  # Chosen. The mask is all that has fired; or the last step's pulses (last), or the fittest step's (best).
steps_two: 4  # Reconstructed from Figure 5. Steps of the two-parameter network.
steps_three: 5  # Reconstructed from Figure 6. Steps of the three-parameter network.
beta_bounds: [0.1, 1.0]  # Chosen. Range of the linking strength; from 0, the swarm switches linking off.
decay_bounds: [0.01, 1.0]  # Chosen. Range of the threshold's decay a.
gain_bounds: [0.0, 20.0]  # Chosen. Range of the threshold's gain V.

# Scenes with known truth
runs: 20  # Chosen. Seeds, or scenes, behind each random result.
noise_levels: [0.05, 0.1, 0.2, 0.3]  # Chosen. Standard deviations on a contrast of 0.3; claim 4.1 uses the 2nd and 4th.
lighting: 0.25  # Chosen. The light on the fabric falls from 1 plus this to 1 minus this.

# A network set by hand, for the explorers and the figure of the misprinted equation
beta: 0.1  # Chosen, near what the swarm finds on the stand-in. Linking strength.
decay: 0.18  # Chosen likewise. The threshold keeps exp(-decay) of itself at each step.
gain: 15.0  # Chosen. What a pulse adds to the threshold.
