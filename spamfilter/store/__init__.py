"""The home: labelled mail and model versions."""
