class LabError(Exception):
    """A failure of the lab itself, with a message for its user."""
