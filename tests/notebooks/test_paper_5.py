from tests.notebooks.support import verdicts

ONE_STEP_LATE = """
from cellpulse.pcnn import frequency
right = frequency.first_firing
frequency.first_firing = lambda *arguments: right(*arguments) + 1
"""


def test_all_25_greys_fire_when_the_paper_says(results):
    assert verdicts(results(5))["5.8"] == verdicts(results(5))["5.9"] == "reproduced"


def test_a_broken_formula_and_a_changed_parameter_each_flip_their_verdict(run_notebook):
    flipped = verdicts(run_notebook(5, {"threshold_decay": 0.3, "draws": 2}, ONE_STEP_LATE))
    assert flipped["5.8"] == "contradicted"
    assert flipped["5.9"] != "reproduced"
