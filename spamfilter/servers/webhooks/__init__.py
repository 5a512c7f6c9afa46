"""The inbound webhooks: their settings and their routes."""
