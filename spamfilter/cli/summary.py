"""What `train` and `tune` tell the user before and after their work."""

from spamfilter.cli.output import say, show_progress
from spamfilter.model.model import Model
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import Corpus
from spamfilter.training.forecast import describe, holding_up

_NAMED_CONFLICTS = 10


def say_what_was_read(reader: Reader, corpus: Corpus) -> None:
    show_progress()
    for line in reader.summary():
        say(line)
    for failure in reader.failures:
        say(f"Could not read {failure}")
    if corpus.duplicates:
        say(f"Duplicates, counted once: {corpus.duplicates:,}")
    if corpus.conflicts:
        say(f"Labelled both ham and spam, so left out: {len(corpus.conflicts):,}")
        for conflict in corpus.conflicts[:_NAMED_CONFLICTS]:
            say(f"  {conflict}")
    spam = int(corpus.is_spam.sum())
    say(f"Using {len(corpus) - spam:,} ham and {spam:,} spam.")


def say_forecast(model: Model, path: str, corpus: Corpus | None) -> None:
    """`corpus` is the mail behind the model's held-out margins, if it is at hand."""
    say(f"Model {model.id} ({model.settings.classifier}) is in {path}")
    if corpus and (rows := holding_up(model)):
        say("This ham scores most like spam, and holds the threshold up. Is it labelled right?")
        for row in rows:
            say(f"  {model.points(model.held_out.margins[row]):4.1f}  {corpus.sources[row]}")
    say()
    for line in describe(model):
        say(line)
