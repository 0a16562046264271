"""Parameters, the notebook runner, batches and the command line."""
