"""A message as a hashed sparse vector: the same code in training and in scoring."""
