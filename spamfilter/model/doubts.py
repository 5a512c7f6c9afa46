"""The reasons that a model has to doubt its own margin."""

from typing import TYPE_CHECKING

from spamfilter.labels import Verdict
from spamfilter.mail.message import Defect, Message
from spamfilter.model.hashing import Hashes
from spamfilter.model.neighbours import Opinion
from spamfilter.model.readings import is_forward, own_words
from spamfilter.model.result import Restraint, Result
from spamfilter.model.scripts import scripts_of
from spamfilter.model.stretches import stretches
from spamfilter.model.vectorise import Tokens, Vector, vector_of, vectorise

if TYPE_CHECKING:
    from spamfilter.model.model import Model

_HARDLY_ANY_TEXT, _SHORTEST_NOTE = 25, 20


def of_ham(model: "Model", result: Result, message: Message, tokens: Tokens, found: Hashes) -> Result:
    if message.truncated:
        return result
    if Defect.UNOPENED in message.defects:
        return result.restrained(Verdict.UNSURE, Restraint.UNREAD)
    pieces = stretches(message.text, tokens, found, model.features)
    for document in message.enclosures:
        if not document.is_message:
            pieces += stretches(document.text, tokens._replace(is_whole=False), found, model.features)
    if (
        pieces
        and max(model.scorer.margins(pieces)) > (model.thresholds.unsure + model.thresholds.leaning) / 2
    ):
        return result.restrained(Verdict.UNSURE, Restraint.STRETCH)
    if len(tokens.text) - len(tokens.subject) < _HARDLY_ANY_TEXT and _is_a_strangers_image(
        model, message, tokens
    ):
        return result.restrained(Verdict.UNSURE, Restraint.IMAGE)
    return result


def of_spam(
    model: "Model", result: Result, message: Message, tokens: Tokens, vector: Vector, opinion: Opinion
) -> Result:
    """For a margin that leans towards spam. `tokens` and `vector` are of the reading that gave it."""
    unlifted = result.margin
    if lift := model.lone_spam.lift(vector, model.features.bits):
        unlifted -= lift + max(opinion.weight, 0)  # that same spam is its nearest neighbour
    if unlifted <= model.thresholds.leaning:
        return result.restrained(Verdict.UNSURE, Restraint.ONE_REPORT)
    if model.scripts is not None and not scripts_of(tokens.text) <= model.scripts:
        return result.restrained(Verdict.UNSURE, Restraint.SCRIPT)
    if (
        is_forward(message)
        and _SHORTEST_NOTE <= len((note := own_words(message)).strip()) < len(message.text) / 2
    ):
        alone = message._replace(text=note, subject="", links=[], link_texts=[], enclosures=[])
        if model.scorer.margins([vectorise(alone, model.features)])[0] <= model.thresholds.unsure:
            return result.restrained(Verdict.UNSURE, Restraint.FORWARD)
    if unlifted <= model.thresholds.spam < result.margin:
        return result.restrained(Verdict.SPAM, Restraint.NEAR_COPY)
    return result


def _is_a_strangers_image(model: "Model", message: Message, tokens: Tokens) -> bool:
    """A sender is known if the address by itself weighs towards ham."""
    if not (message.images or any(file.type.startswith("image/") for file in message.attachments)):
        return False
    sender = [fact for fact in tokens.facts if fact.startswith("from:") and "@" in fact]
    vectors = [vector_of(Tokens([], facts, b"", b"", ()), model.features) for facts in (sender, [])]
    with_sender, without = model.scorer.margins(vectors)
    return with_sender >= without
