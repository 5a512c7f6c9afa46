"""The one way to a verdict."""

from spamfilter.deciding import corrections, policy, restraints
from spamfilter.deciding.active import Active
from spamfilter.deciding.decision import NO_ENVELOPE, Decision, Envelope
from spamfilter.mail.parse import parse


class Filter(Active):
    def decide(self, raw: bytes, envelope: Envelope = NO_ENVELOPE, explain: bool = False) -> Decision:
        return self.decide_all([raw], envelope, explain)[0]

    def decide_all(
        self, raws: list[bytes], envelope: Envelope = NO_ENVELOPE, explain: bool = False
    ) -> list[Decision]:
        """The model scores all the messages first, which is quicker. Even taught mail gets its reasons."""
        model, fingerprints, decisions = self.model, self.fingerprints, []
        messages = list(map(parse, raws))
        for raw, message, result in zip(raws, messages, model.score_messages(messages, explain), strict=True):
            if match := fingerprints and fingerprints.match(raw, message):
                if match.is_itself:
                    result = corrections.taught(result, match.label, model)
                else:
                    result = restraints.near_copy(result, match.label, match.is_campaign, model)
            result = restraints.cut_short(result, envelope)
            decisions.append(policy.tag_or_reject(result, model, self.config.reject_at))
        return decisions
