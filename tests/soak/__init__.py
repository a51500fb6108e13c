"""The long run that shows memory staying flat, and the limits holding."""
