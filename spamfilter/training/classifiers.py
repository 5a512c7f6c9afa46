"""The table of classifiers. Each is a scikit-learn estimator, imported only when it is fitted."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from spamfilter.errors import TrainingError
from spamfilter.model.scorers import Floats

_FEW = 2000
# With a bias, mail of an unknown kind would lean to whichever class is the more varied.
_LIBLINEAR = {"dual": True, "tol": 0.1, "class_weight": "balanced", "fit_intercept": False}
_PARAM_NAMES = {"depth": "max_depth", "k": "n_neighbors"}
_ADALINE_DESCENTS = {
    "batch": {"batch_size": 10**9, "max_iter": 200, "learning_rate_init": 0.5},
    "mini-batch": {"batch_size": 32, "max_iter": 20, "learning_rate_init": 0.3},
    "stochastic": {"batch_size": 1, "max_iter": 3, "learning_rate_init": 0.02},
}


def _coefficients(estimator: Any) -> tuple[Floats, float]:
    return estimator.coef_.ravel(), float(np.ravel(estimator.intercept_)[0])


def _multinomial_weights(estimator: Any) -> tuple[Floats, float]:
    ham, spam = estimator.feature_log_prob_
    return spam - ham, float(np.diff(estimator.class_log_prior_)[0])


def _bernoulli_weights(estimator: Any) -> tuple[Floats, float]:
    """Every absent feature has its say too; that sum is the same for all mail, so it joins the bias."""
    present, prior = _multinomial_weights(estimator)
    ham_absent, spam_absent = np.log1p(-np.exp(estimator.feature_log_prob_))
    absent = spam_absent - ham_absent
    return present - absent, prior + float(absent.sum())


def _unit_weights(estimator: Any) -> tuple[Floats, float]:
    # Fitted to 0 and 1, so the boundary lies at one half.
    return estimator.coefs_[0].ravel(), float(estimator.intercepts_[0][0]) - 0.5


class Classifier(NamedTuple):
    estimator: str  # below `sklearn`
    defaults: Mapping[str, Any]
    export: Callable[[Any], tuple[Floats, float]] | None = None  # weights and a bias, if it is linear
    dimensions: int | None = None  # keep only this many of the most telling features
    binary: bool = False  # it sees which features are present, unscaled
    by_boundary: bool = False  # mail far from its boundary hardly moves it
    votes: bool = False  # its probabilities take only a few values
    # Of a background ham, where one of the user's weighs 1. It crowds out those that keep few features.
    background_weight: float = 0.0


CLASSIFIERS = {
    "bernoulli-nb": Classifier(
        "naive_bayes.BernoulliNB", {"alpha": 1e-4}, _bernoulli_weights, binary=True, background_weight=1
    ),
    "multinomial-nb": Classifier(
        "naive_bayes.MultinomialNB", {"alpha": 1e-4}, _multinomial_weights, background_weight=0.01
    ),
    "logistic": Classifier(
        "linear_model.LogisticRegression",
        {**_LIBLINEAR, "C": 1000, "solver": "liblinear"},
        _coefficients,
        by_boundary=True,
        background_weight=0.0025,
    ),
    "linear-svm": Classifier(
        "svm.LinearSVC", {**_LIBLINEAR, "C": 10}, _coefficients, by_boundary=True, background_weight=0.01
    ),
    "perceptron": Classifier(
        "linear_model.Perceptron",
        {"fit_intercept": False},
        _coefficients,
        by_boundary=True,
        background_weight=0.1,
    ),
    # A network with no hidden layer is one linear unit, fitted by gradient descent on squared error.
    "adaline": Classifier(
        "neural_network.MLPRegressor", {"hidden_layer_sizes": (), "solver": "sgd"}, _unit_weights, _FEW
    ),
    "gaussian-nb": Classifier("naive_bayes.GaussianNB", {"var_smoothing": 0.01}, None, _FEW, votes=True),
    "kernel-svm": Classifier("svm.SVC", {"C": 10, "kernel": "rbf"}, None, 500),
    "decision-tree": Classifier(
        "tree.DecisionTreeClassifier",
        {"min_samples_leaf": 10, "criterion": "entropy"},
        None,
        _FEW,
        votes=True,
    ),
    "random-forest": Classifier(
        "ensemble.RandomForestClassifier", {"n_estimators": 60}, None, _FEW, votes=True
    ),
    "knn": Classifier(
        "neighbors.KNeighborsClassifier", {"weights": "distance", "algorithm": "brute"}, None, 500, votes=True
    ),
    "mlp": Classifier("neural_network.MLPClassifier", {"hidden_layer_sizes": 32, "max_iter": 30}, None, _FEW),
}
MAIN_CLASSIFIERS = tuple(CLASSIFIERS)[:4]


def make_estimator(name: str, params: Mapping[str, Any]) -> Any:
    if name not in CLASSIFIERS:
        raise TrainingError(f"no classifier is called {name!r}; choose from {', '.join(CLASSIFIERS)}")
    module, _, class_name = CLASSIFIERS[name].estimator.rpartition(".")
    estimator = getattr(importlib.import_module(f"sklearn.{module}"), class_name)()
    known = estimator.get_params()
    chosen = {_PARAM_NAMES.get(key, key): value for key, value in params.items()}
    if name == "adaline":
        descent = chosen.pop("descent", "mini-batch")
        if descent not in _ADALINE_DESCENTS:
            raise TrainingError(f"descent must be one of {', '.join(_ADALINE_DESCENTS)}")
        chosen = {**_ADALINE_DESCENTS[descent], **chosen}
    if chosen.get("kernel") == "polynomial":
        chosen["kernel"] = "poly"
    if unknown := sorted(chosen.keys() - known.keys()):
        raise TrainingError(f"{name} has no parameter {unknown[0]!r}; it has {', '.join(known)}")
    seed = {"random_state": 0} if "random_state" in known else {}
    return estimator.set_params(**{**seed, **CLASSIFIERS[name].defaults, **chosen})
