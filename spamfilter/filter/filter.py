"""The one way to a verdict."""

from spamfilter.filter import forced, policy, restraints, ruling
from spamfilter.filter.active import Active
from spamfilter.filter.case import Case
from spamfilter.filter.decision import NO_ENVELOPE, Decision, Envelope
from spamfilter.labels import Label
from spamfilter.mail.parse import parse
from spamfilter.model.model import Model
from spamfilter.model.result import Result, Stage
from spamfilter.users import SITE


class Filter(Active):
    def decide(self, raw: bytes, envelope: Envelope = NO_ENVELOPE, explain: bool = False) -> Decision:
        return self.decide_all([raw], envelope, explain)[0]

    def decide_all(
        self, raws: list[bytes], envelope: Envelope = NO_ENVELOPE, explain: bool = False
    ) -> list[Decision]:
        """The model scores all the messages first, which is quicker. Even taught mail gets its reasons."""
        model, messages, users = self.model, list(map(parse, raws)), envelope.users or [SITE]
        if envelope.login and not self.config.judge_outbound:
            results = [forced.forced(model.result(0), Label.HAM, model, Stage.OUTBOUND)] * len(raws)
        else:
            results = [
                self._for_all(users, Case(raw, message, self.config, envelope), result, model)
                for raw, message, result in zip(
                    raws, messages, model.score_messages(messages, explain), strict=True
                )
            ]
        reject_at = self.config.reject_at
        return [policy.tag_or_reject(*each, model, reject_at) for each in zip(results, messages, strict=True)]

    def _for_all(self, users: list[str], case: Case, result: Result, model: Model) -> Result:
        """One stamp has to serve them all, so the most lenient counts."""
        found = ruling.applying(self.rules, case) if self.rules else []
        taught = self.fingerprints and self.fingerprints.concerning(case)

        def for_user(user: str) -> Result:
            if taught and (label := taught.label_for(user)):
                return restraints.cut_short(forced.forced(result, label, model, Stage.CORRECTION), case)
            if found and (ruled := ruling.ruled(result, found, user, model)):
                return ruled
            own = restraints.like_corrections(result, taught, user, model) if taught else result
            own = self.correspondents.spared(own, case, user) if self.correspondents else own
            return restraints.cut_short(own, case)

        return min(map(for_user, users), key=policy.severity)
