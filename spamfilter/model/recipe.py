"""The constants that make a model what it is. Each model stores its own, and is scored and tuned by them.

They were chosen on later mail inside the training halves of five corpora. Margins are on the scale of the
linear SVM, which puts its training ham at -1 and its spam at 1.
"""

from typing import NamedTuple


class Recipe(NamedTuple):
    version: int = 2  # raise it with any change to how mail is read; homes then refit themselves
    window: int = 4000  # bytes of text that become features: the end of a longer one is mostly footers
    longest_subject: int = 300  # more would let a subject crowd out the text
    reads_footers: bool = True  # a list's footer vouches for its spam, but a pitch can be dressed as one
    reads_recipient: bool = False  # whoever gets much spam would have it held against their ham
    has_readings: bool = True  # a pitch can lie in an attachment, an alternative or above a long quotation
    other_readings_less: float = 0.15  # a part of honest mail strays further than the whole does
    stretch_bytes: int = 500  # twice this lets half of short pitches through
    one_sided_power: float = 0.4  # a feature weighs more the more it belongs to one class,
    rarity_power: float = 0.7  # and the rarer it is
    unknown_scale: float = 2.0  # unknown features lengthen a vector, so unfamiliar mail scores near 0
    sign_discount: float = 0.15  # off the starter's weights: unfamiliar ham shows the weak signs too
    doubt_from: float = -0.5  # neighbours are asked between these margins,
    doubt_to: float = 1.0  # since further out they do not improve the ranking
    nearest: int = 3  # of each class
    near_spam_weight: float = 2.5  # times their mean cosine
    near_ham_weight: float = 3.25  # ham keeps to its threads more than spam does to its campaigns
    folds: int = 3  # five chose no better thresholds
    unsure_from: float = -0.2  # a few percent of familiar ham lies above this
    floor: float = 0.33  # at a target of 0.1%: later ham strays further than any that is held out,
    floor_for_little_ham: float = 3.4  # further from a model that has seen little of it, by 1/√n,
    floor_for_much_spam: float = 0.25  # and further still beside much more spam, by the log of their ratio


RECIPE = Recipe()
FIRST_RECIPE = Recipe(
    version=1,
    reads_footers=False,
    reads_recipient=True,
    has_readings=False,
    floor=0.34,
    floor_for_little_ham=1.1,
)  # its models do not store it
