"""Which of a message's own words, links and headers weighed most."""

from itertools import count

import numpy as np

from spamfilter.model.neighbours import Opinion
from spamfilter.model.result import Reason
from spamfilter.model.scorers import Floats
from spamfilter.model.text import blank_punctuation
from spamfilter.model.vectorise import STYLES, Hashes, Tokens

MAX_REASONS = 12


def reasons(tokens: Tokens, found: Hashes, contributions: Floats, opinion: Opinion) -> tuple[Reason, ...]:
    """Pairs and n-grams mean nothing to a reader, so their weight goes to the words that they lie in."""
    shares = _shares(found, contributions)
    names = [f"sign:{sign}" for sign in tokens.signs] + tokens.facts
    blanked = blank_punctuation(tokens.text)
    words = blanked.split()
    words_end = len(names) + (len(words) if tokens.words else 0)
    weights, rest = shares[: len(names)].tolist(), shares[words_end:]
    by_word = shares[len(names) : words_end] if tokens.words else np.zeros(len(words))
    if not tokens.styles:
        by_word[:-1] += rest / 2
        by_word[1:] += rest / 2
    else:
        # Each 4-gram counts at its middle byte.
        by_byte = np.concatenate([np.zeros(2), rest, np.zeros(2)])
        is_blank = np.frombuffer(blanked, np.uint8) == ord(" ")
        if words:
            starts = np.flatnonzero(is_blank[:-1] > is_blank[1:]) + 1
            by_word += np.add.reduceat(by_byte[: len(blanked)], starts)
        position = len(blanked)
        for name, style in zip(STYLES, tokens.styles, strict=True):
            names.append(f"style:{name}")
            weights.append(float(by_byte[position : position + len(style)].sum()))
            position += len(style)

    name, weight = opinion.reason()
    labels: list[str | bytes] = [*names, *words, name]
    firsts = np.fromiter(map(dict[str | bytes, int]().setdefault, labels, count()), np.intp, len(labels))
    totals = np.bincount(firsts, np.concatenate((weights, by_word, [weight])))
    sizes = np.abs(totals)
    heavy = (sizes >= np.sort(sizes)[-MAX_REASONS:][0]).nonzero()[0]
    heaviest = heavy[(-sizes[heavy]).argsort(kind="stable")[:MAX_REASONS]]
    weighed = zip(heaviest.tolist(), totals[heaviest].tolist(), strict=True)
    return tuple(Reason(_name(labels[place]), total) for place, total in weighed if total)


def _shares(found: Hashes, contributions: Floats) -> Floats:
    """Each bucket's contribution, split evenly among the tokens that fell into it."""
    # Sorting the bucket and the position as one number is several times faster than an argsort.
    keyed = np.sort(found.astype(np.int64) << 32 | np.arange(len(found)))
    ordered = keyed >> 32
    distinct = np.zeros(len(found), np.intp)
    np.cumsum(ordered[1:] != ordered[:-1], out=distinct[1:])
    shares = np.empty(len(found))
    shares[keyed & 0xFFFFFFFF] = (contributions / np.bincount(distinct)).take(distinct)
    return shares


def _name(key: str | bytes) -> str:
    return (key if isinstance(key, str) else f"word:{key.decode(errors='ignore')}")[:100]
