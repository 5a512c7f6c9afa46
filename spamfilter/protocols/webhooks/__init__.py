"""The posts in which mail providers hand over inbound mail."""
