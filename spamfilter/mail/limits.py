"""How much of a message is read. Past a limit it is scored from the rest, and flagged."""

MAX_MESSAGE_BYTES = 100 * 2**20  # of a longer one, readers yield a byte more, to show that it is cut
MAX_PARTS = 1000
MAX_DEPTH = 40
MAX_HEAD_BYTES = 2**20  # the headers of the message and of all its parts together
MAX_FIELD_BYTES = 4096  # of a header that we decode
MAX_TEXT_BYTES = 2**20  # all text and HTML parts together, after transfer decoding
MAX_SCANNED_BYTES = 3 * MAX_MESSAGE_BYTES  # each level of nesting searches its body once more
MAX_LINKS = 60
MAX_ATTACHMENTS = 30
MAX_ENCLOSURES = 8  # attachments and forwarded messages that are read, at any depth
MAX_OPENED = 3  # of them, by a library
MAX_DOCUMENT_BYTES = 10 * 2**20
MAX_DOCUMENT_SECONDS = 0.2  # of processor time
MAX_PAGES = 3
MAX_ENCLOSED_CHARACTERS = 20_000  # kept of each
