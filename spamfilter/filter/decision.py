"""What goes into a decision beside the message, and what comes out. Front ends only translate these."""

from typing import NamedTuple

from spamfilter.labels import Verdict
from spamfilter.mail.message import Message
from spamfilter.model.result import Result, Stage
from spamfilter.users import user_of

REJECTION = "Message rejected as spam"


class Envelope(NamedTuple):
    """What the transport knows. All of it is optional."""

    recipients: tuple[str, ...] = ()
    sender: str | None = None
    client: str | None = None
    login: str | None = None
    queue_id: str | None = None
    whole: bool = True  # false if only the start of the message was kept
    authentication: str | None = None  # its own results, as in Authentication-Results; else the headers count

    @property
    def users(self) -> list[str]:
        """A recipient that is no address gets the site's verdict."""
        return list(dict.fromkeys(map(user_of, self.recipients)))


NO_ENVELOPE = Envelope()


class Decision(NamedTuple):
    result: Result
    reject: bool
    points_per_margin: float  # turns the weight of a reason into points
    message: Message

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def decided_by(self) -> Stage:
        return self.result.decided_by
