"""The faults that users are told about. Each message is one line that names the cause."""


class SpamFilterError(Exception):
    """The base of every error that this package raises on purpose."""


class SourceError(SpamFilterError):
    """Mail or a corpus cannot be read."""


class ModelError(SpamFilterError):
    """A model is missing, damaged or from a later release."""


class TrainingError(SpamFilterError):
    """The mail or the settings cannot give a model."""


class ConfigError(SpamFilterError):
    """The installation cannot run as it is set up."""


class ProtocolError(SpamFilterError):
    """The peer's fault: a request breaks its protocol or a limit. The message never quotes the request."""
