"""Stored weights are tied to these buckets. Each version recorded its own: never remake them."""

import json
from pathlib import Path

import pytest

from spamfilter.model.recipe import FIRST_RECIPE, RECIPE
from spamfilter.model.signs import SIGNS
from spamfilter.model.vectorise import hash_words
from tests.building import features_of

FIRST_SIGNS = 20
GOLDEN = json.loads(Path(__file__).with_name("golden_vectors.json").read_text())


@pytest.mark.parametrize("recipe", [FIRST_RECIPE, RECIPE], ids=lambda recipe: recipe.version)
@pytest.mark.parametrize("tokens", ["both", "words"])
@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: case["name"])
def test_a_message_gets_the_buckets_that_its_version_gave_it(case, tokens, recipe):
    recorded = set(map(int, case[f"{recipe.version} {tokens}"].split()))
    later_signs = set(range(FIRST_SIGNS, len(SIGNS))) if recipe is FIRST_RECIPE else set()
    assert features_of(case["mail"].encode(), tokens=tokens, recipe=recipe) - later_signs == recorded


def test_a_words_hash_is_the_polynomial_of_its_bytes():
    words = [b"a", b"prize", "grüße".encode()]
    expected = [sum(byte * 0x01000193**place for place, byte in enumerate(word)) % 2**32 for word in words]
    assert hash_words(b"  ".join(words)).tolist() == expected
