"""Bytes to a parsed message, within fixed limits; and header stamping."""
