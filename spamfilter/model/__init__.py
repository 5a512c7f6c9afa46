"""From a parsed message to a hashed vector, a margin and a verdict; and the model file."""
