"""Measuring models on labelled mail, and showing the result."""
