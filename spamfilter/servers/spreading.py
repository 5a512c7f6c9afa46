"""Spreading long-lived HTTP connections over the workers. The kernel deals them out by chance."""

from spamfilter.servers.metrics import Metrics

_ROUND = 50  # requests
_MOST_OF_A_FAIR_SHARE = 1.2


class Spreader:
    """A worker that has several clients and more than its share of the mail asks one to connect again."""

    def __init__(self, metrics: Metrics, workers: int) -> None:
        self._metrics, self._workers = metrics, workers
        self._clients, self._scored = list[str](), metrics.scored()

    def sends_away(self, client: str) -> bool:
        self._clients.append(client)
        if len(self._clients) < _ROUND:
            return False
        before, self._scored = self._scored, self._metrics.scored()
        own, by_all = (now - then for now, then in zip(self._scored, before, strict=True))
        clients, self._clients = set(self._clients), []
        return len(clients) > 1 and own * self._workers > _MOST_OF_A_FAIR_SHARE * by_all
