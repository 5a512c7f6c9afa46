"""What changes a home: corrections, refits and their vetting, and rollbacks."""
