"""The model file, the one scorer and its explanations."""
