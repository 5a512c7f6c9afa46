"""Fitting on folders that hold some of the other class."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from spamfilter import Label, Model, Settings, Target
from spamfilter.labels import Basis
from spamfilter.mail.identity import id_of
from spamfilter.model.example import Example
from spamfilter.model.model import HeldOut
from spamfilter.training.corpus import Corpus, collect
from spamfilter.training.fit import fit
from spamfilter.training.forecast import Forecast
from spamfilter.training.threshold import choose_thresholds, doubt, retune
from tests.homes import Admin, Scoring, mails, swapped
from tests.sources.made import write

LATER = mails(100, 100, start=5000)


def fitted(batch, **settings):
    batch = random.Random(1).sample(batch, len(batch))
    return fit(collect(batch, Settings().features), Settings(**settings), jobs=1)


def ids(batch):
    return {id_of(mail.raw) for mail in batch}


def errors(model):
    return sum((model.score(mail.raw).verdict == "spam") != (mail.label is Label.SPAM) for mail in LATER)


def test_clean_folders_give_the_model_that_stated_labels_would():
    clean = mails(150, 100)
    assert fitted(clean).id == fitted([mail._replace(basis=Basis.STATED) for mail in clean]).id


@pytest.mark.parametrize("classifier", ["linear-svm", "multinomial-nb"])
@pytest.mark.parametrize(("in_junk", "in_inbox"), [(0, 4), (0, 30), (10, 0), (8, 15)])
def test_misfiled_mail_is_found_and_costs_nothing(in_junk, in_inbox, classifier):
    misfiled = swapped(mails(in_junk, in_inbox, start=900))
    model = Model.from_bytes(fitted(mails(150, 100) + misfiled, classifier=classifier).to_bytes())
    assert set(model.doubted.tolist()) == ids(misfiled) and errors(model) <= 2
    assert retune(retune(model, Target(0.05)), Target()).thresholds == model.thresholds


@pytest.mark.parametrize("basis", [Basis.STATED, Basis.ANSWERED])
def test_a_firm_label_is_never_doubted(basis):
    firm = [mail._replace(basis=basis) for mail in swapped(mails(spam=6, start=900))]
    model = fitted(mails(150, 100) + firm + swapped(mails(spam=10, start=950)))
    assert len(model.doubted) and ids(firm).isdisjoint(model.doubted.tolist())


def test_labels_that_cannot_be_learned_are_not_doubted():
    assert not len(fitted(mails(100) + swapped(mails(100, start=200))).doubted)


@pytest.mark.parametrize(("planted", "honest_outliers"), [(0, 0), (0, 0.002), (30, 0), (200, 0.002)])
def test_the_stated_bound_holds_with_and_without_planted_spam(planted, honest_outliers, sample_model):
    """Honest outliers score just like spam, so that doubting them is a mistake."""
    chance, draws, broken, count = np.random.default_rng(3), 200, 0, 2000
    usual, spam, template = stats.norm(-1, 0.45), stats.norm(0.9, 0.45), Model.load(sample_model)
    labels = [False] * (count + planted) + [True] * 600
    examples = [Example((), id=row, is_spam=each, basis=Basis.FILED) for row, each in enumerate(labels)]
    corpus = Corpus(template.features, examples)
    for _ in range(draws):
        outliers = chance.binomial(count, honest_outliers)
        margins = np.r_[usual.rvs(count - outliers, chance), spam.rvs(outliers + planted + 600, chance)]
        held_out = HeldOut(margins, corpus.is_spam, corpus.ids)
        doubted = corpus.ids[doubt(corpus, margins, Settings(), np.zeros(len(labels), bool))]
        ham = count + planted - len(doubted)
        thresholds = choose_thresholds(held_out, Target(), ham, True, doubted)
        model = replace(
            template, held_out=held_out, thresholds=thresholds, doubted=doubted, independent_ham=ham
        )
        lost = honest_outliers * spam.sf(thresholds.spam) + (1 - honest_outliers) * usual.sf(thresholds.spam)
        broken += lost > Forecast(model).ham_loss_bound
    assert broken <= stats.binom.ppf(0.99, draws, 0.05)


def test_doubts_are_counted_listed_and_settled(cli, tmp_path):
    misfiled = swapped(mails(spam=24, start=900))
    batch = random.Random(1).sample(mails(100, 100) + misfiled, 224)
    write(tmp_path / "mail", {f"{mail.label}/{number}.eml": mail.raw for number, mail in enumerate(batch)})
    said = cli("train", tmp_path / "mail").out
    assert "Doubted 24 labels" in said and "The bound counts 24 more as lost" in said
    first, *others = map(json.loads, cli("doubts", "list", "--json").out.splitlines())
    assert len(others) == 23 and first["source"] in cli("doubts", "list").out
    assert "not on the list" in cli("doubts", "settle", "--ham", "nothing", code=2).err
    assert "Settled 24 of 24\nRefitted" in cli("doubts", "settle", "--ham", first["id"], "--rest").out
    assert Admin().counts() == (101, 123) and not len(Scoring().model.doubted)
