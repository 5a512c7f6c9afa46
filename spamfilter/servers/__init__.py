"""The Flask app and the socket listeners."""
