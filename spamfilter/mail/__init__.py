"""Bytes to a parsed message, within fixed limits; and header stamping.

A group that repeats possessively must be atomic, as in `(?>ab)*+`. Before 3.11.5, and so on Debian 12,
Python keeps what the last, failed try of any other group consumed.
"""
