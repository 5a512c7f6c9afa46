import numpy as np
import pytest
import skops.io

from spamfilter import FeatureOptions, Label, Model, Settings
from spamfilter.errors import ModelError, TrainingError
from spamfilter.mail.message import compose
from spamfilter.model import container
from spamfilter.model.recipe import RECIPE
from spamfilter.model.signs import SIGN_BUCKETS
from spamfilter.sources.item import Mail
from spamfilter.training.classifiers import CLASSIFIERS, MAIN_CLASSIFIERS, make_estimator
from spamfilter.training.corpus import collect, margins
from spamfilter.training.fit import fit
from spamfilter.training.measures import roc_auc
from tests.building import mail
from tests.conftest import SAMPLES
from tests.homes import mails, message, words

SMALL = FeatureOptions(bits=16)
MAILS = [
    Mail(path.name, path.read_bytes(), label)
    for label in Label
    for path in sorted((SAMPLES / label).iterdir())
]


@pytest.fixture(scope="module")
def corpus():
    return collect(MAILS, SMALL)


@pytest.mark.parametrize("weighting", ["presence", "counts", "tfidf"])
@pytest.mark.parametrize("name", [*MAIN_CLASSIFIERS, "perceptron", "kernel-svm"])
def test_a_saved_model_gives_the_margins_of_the_estimator_that_was_fitted(name, weighting, monkeypatch):
    """Watches what `fit` hands to scikit-learn. The first fit is the one on all the mail."""
    kind, fits = type(make_estimator(name, {})), []
    fit_estimator = kind.fit

    def watched(estimator, matrix, *rest, **options):
        fits.append((estimator, matrix))
        return fit_estimator(estimator, matrix, *rest, **options)

    monkeypatch.setattr(kind, "fit", watched)
    corpus = collect(MAILS, SMALL._replace(weighting=weighting))
    scorer = Model.from_bytes(fit(corpus, Settings(name, features=corpus.features)).to_bytes()).scorer
    estimator, matrix = fits[0]
    if name.endswith("-nb"):
        theirs = np.diff(estimator.predict_joint_log_proba(matrix)).ravel()
    else:
        theirs = estimator.decision_function(matrix)
    scorer.sign_weights = []  # they are added to scikit-learn's margin
    ours = scorer.margins(example.vector for example in corpus.examples)
    assert ours == pytest.approx(theirs[: len(corpus)], rel=1e-4, abs=1e-3)


def test_the_textbook_case():
    """24 spam and 36 ham. The word is in 15 and 6 of them, so 15 of the 21 that have it are spam."""
    labelled = [(Label.SPAM, n % 8 < 5) for n in range(24)] + [(Label.HAM, n % 6 < 1) for n in range(36)]
    # Punctuation is no word, and keeps the messages from being duplicates.
    batch = [
        Mail("", compose("확인" * has_word + "." * n), label) for n, (label, has_word) in enumerate(labelled)
    ]
    features = FeatureOptions(tokens="words", recipe=RECIPE._replace(uses_background=False))
    model = fit(collect(batch, features), Settings("bernoulli-nb", {"alpha": 1e-9}, features))
    assert 1 / (1 + np.exp(-model.score(compose("확인")).margin)) == pytest.approx(15 / 21, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in CLASSIFIERS),
        ("adaline", {"descent": "batch"}),
        ("adaline", {"descent": "stochastic"}),
        ("kernel-svm", {"kernel": "polynomial"}),
        ("decision-tree", {"criterion": "entropy", "depth": 3}),
        ("knn", {"k": 3}),
    ],
)
def test_every_classifier_learns_and_survives_its_file(corpus, name, params):
    model = fit(corpus, Settings(name, params, SMALL))
    loaded = Model.from_bytes(model.to_bytes())
    assert roc_auc(model.held_out.margins, corpus.is_spam) > 0.6
    assert margins(loaded, corpus) == pytest.approx(margins(model, corpus))
    assert loaded.settings == model.settings


def test_reasons_of_a_classifier_that_is_not_linear(corpus):
    reasons = fit(corpus, Settings("kernel-svm", features=SMALL)).score(b"urgent claim", explain=True).reasons
    assert dict(reasons)["word:claim"] > 0


def test_a_corpus_too_large_for_memory_is_fitted_from_its_hardest_mail(corpus, monkeypatch):
    monkeypatch.setattr(
        "spamfilter.training.fit.MAX_FITTED_FEATURES", sum(each.size for each in corpus.examples) // 2
    )
    assert ((margins(fit(corpus, Settings(features=SMALL)), corpus) > 0) == corpus.is_spam).all()


def test_an_untrusted_type_in_a_model_is_refused(corpus):
    header, arrays = container.unpack(fit(corpus, Settings("knn", features=SMALL)).to_bytes())
    arrays["estimator"] = np.frombuffer(skops.io.dumps(print), np.uint8)
    with pytest.raises(ModelError, match="cannot be loaded"):
        Model.from_bytes(container.pack(header, arrays))


@pytest.mark.parametrize(
    ("name", "params"), [("svm", {}), ("logistic", {"depth": 2}), ("adaline", {"descent": "x"})]
)
def test_unknown_settings_are_named(name, params):
    with pytest.raises(TrainingError):
        make_estimator(name, params)


def test_duplicates_count_once_and_conflicts_are_left_out():
    found = collect([*MAILS, *MAILS[1:], MAILS[0]._replace(source="again", label=Label.SPAM)], SMALL)
    assert (len(found), found.duplicates) == (len(MAILS) - 1, len(MAILS) - 1)
    assert found.conflicts == [f"{MAILS[0].source} and again"]


def test_mail_is_ordered_by_arrival_else_as_it_was_read():
    def dated(name, day):
        return Mail(name, mail(name, head=b"Date: %d Jan 2026 10:00 +0000\n" % day), Label.HAM)

    undated = [Mail(name, compose(name), Label.SPAM) for name in "zyx"]
    assert collect([dated("c", 3), *undated, dated("a", 1), dated("b", 2)], SMALL).sources == list("abczyx")


def test_held_out_margins_come_from_models_that_saw_no_mail_of_that_time():
    """The newest third of the spam is on a topic of its own, which only shuffled folds would know."""
    batch = mails(60, 40) + mails(0, 20, topics=("ham", "new topic"))
    model = fit(collect(batch, SMALL), Settings(features=SMALL))
    old, new = np.split(model.held_out.margins[model.held_out.is_spam], [40])
    assert new.max() < old.min() and all(model.score(mail.raw).margin > 0.8 for mail in batch[-20:])


@pytest.mark.parametrize(
    ("ham", "spam", "lack"), [(0, 40, "20 more ham"), (5, 40, "15 more ham"), (10, 10, "10 more spam")]
)
def test_too_little_mail_says_what_is_lacking(ham, spam, lack):
    with pytest.raises(TrainingError, match=lack):
        fit(collect(MAILS[:ham] + MAILS[-spam:], SMALL), Settings(features=SMALL))


def test_training_is_the_same_on_any_number_of_cores():
    mails = [
        each._replace(raw=each.raw.replace(b"Subject:", b"Subject: %d" % n))
        for n in range(7)
        for each in MAILS
    ]
    one, two = (fit(collect(mails, SMALL, jobs), Settings(features=SMALL), jobs) for jobs in (1, 2))
    assert one.to_bytes() == two.to_bytes()


@pytest.mark.parametrize("name", [name for name, classifier in CLASSIFIERS.items() if classifier.votes])
def test_margins_of_a_classifier_that_votes_do_not_tie(name, corpus):
    model = Model.from_bytes(fit(corpus, Settings(name, features=SMALL)).to_bytes())
    assert len(set(margins(model, corpus))) > 0.9 * len(corpus)


def test_a_sign_counts_for_less_once_the_users_ham_shows_it():
    def weight(sender):
        ham = [Mail("", message(words("ham", n), sender), Label.HAM) for n in range(30)]
        model = fit(collect([*ham, *mails(0, 30)], SMALL), Settings(features=SMALL))
        return model.scorer.sign_weights[SIGN_BUCKETS["sender's domain is a throwaway"]]

    assert weight("orders@pottery.top") < 0.01 < 0.3 < weight("orders@pottery.example")
