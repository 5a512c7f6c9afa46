"""The constants that decide a verdict. They were chosen on later mail inside the training halves of corpora.

Margins are on the scale of the linear SVM, which puts its training ham at -1 and its spam at 1.
"""

from typing import NamedTuple


class Recipe(NamedTuple):
    """How a model is fitted and reads mail. Each model stores its own recipe, and is scored by it."""

    version: int = 2  # raise it with any change to how mail is read; homes then refit themselves
    window: int = 4000  # bytes of text that become features: the end of a longer text is mostly footers
    longest_subject: int = 300  # more would let a subject crowd out the text
    reads_footers: bool = True  # a list's footer vouches for its spam, but a pitch can be dressed as one
    reads_recipient: bool = False  # whoever gets much spam would have it held against their ham
    has_readings: bool = True  # a pitch can lie in an attachment, an alternative or above a long quotation
    other_readings_less: float = 0.15  # a part of honest mail strays further than the whole does
    stretch_bytes: int = 500  # twice this lets half of short pitches through
    one_sided_power: float = 0.4  # a feature weighs more the more it belongs to one class,
    rarity_power: float = 0.7  # and the rarer it is
    unknown_scale: float = 2.0  # unknown features lengthen a vector, so unfamiliar mail scores near 0
    most_features: int | None = None  # keep only this many of the commonest, for a smaller file
    uses_background: bool = True
    sign_discount: float = 0.15  # taken off the signs' weights, as unfamiliar ham shows the weak signs too
    doubt_from: float = -0.5  # neighbours are asked between these two margins,
    doubt_to: float = 1.0  # since further out they do not improve the ranking
    nearest: int = 3  # neighbours of each class
    near_spam_weight: float = 2.5  # times their mean cosine
    near_ham_weight: float = 3.25  # ham keeps to its threads more than spam does to its campaigns


RECIPE = Recipe()
# The first release's models do not store theirs.
FIRST_RECIPE = Recipe(version=1, reads_footers=False, reads_recipient=True, has_readings=False)

# Fitting.
MIN_PER_CLASS = 20
FOLDS = 3  # five chose no better thresholds
BACKGROUND_IN_SCALES = 0.3  # what a background message counts for when features are weighted
BACKGROUND_SPAM = 0.3  # of a background ham's weight, because a stranger's spam may be this user's ham
SIGN_HALVED_AT = 0.02  # a sign loses half its weight if it misleads about this share of the user's mail

# Doubting labels.
LOOSE_C = 1.0  # a model that is fitted this loosely follows the many right labels, and not the few wrong ones
DOUBTING_ROUNDS = 2
WRONG_SHARE = 0.5  # of the labels at a margin, from which all of them are left out of the fit
WRONG_SHARE_BESIDE_HARD_SPAM = 0.75  # some honest ham scores above its median, and inflates the estimate
MOST_DOUBTED = 0.5  # of a class
EXCUSED_FROM = 0.25  # ham below this margin hardly ever sets the threshold

# Thresholds.
CONFIDENCE = 0.95
DEFAULT_HAM_LOSS = 0.001
HAM_TO_REJECT = 299  # the fewest that can show, at that confidence, that under 1% of them are lost
HAM_PER_TEMPLATE, HAM_PER_SENDER = 10, 100  # more of the same says nothing new about ham of other kinds
HAM_PER_OUTLIER = 700  # of ham that is too few to prove the default target, one in so many may be lost
USUAL_HAM, USUAL_SPAM = -1.15, 0.9  # median held-out margins, by which other classifiers are put on the scale
UNSURE_FROM = -0.2  # a few percent of familiar ham lies above this
FLOOR = 0.33  # under the threshold, because later ham strays further than any that is held out
FLOOR_FOLLOWS_HAM = (-0.1, 0.6)  # it moves halfway to the three highest ham, taken within these limits
FLOOR_FOR_LITTLE_HAM, MOST_FOR_LITTLE_HAM = 3.4, 0.5  # it rises by the first over √ham, up to the second
FLOOR_FOR_MUCH_SPAM = 0.25  # and by this times the log of the ratio of spam to ham
FLOOR_PER_TENFOLD = 1 / 3  # and by this for a target that is ten times stricter
LOWEST_FLOOR = 0.1  # ham of an unknown kind lies near 0

# Likeness, from 0 to 1.
SIMILAR = 0.4  # from here on, fitting one spam can raise the other message to the threshold
NEAR_COPY = 0.7
SAME_CAMPAIGN = 0.85
CAMPAIGN_REPORTS = 3  # fewer may be forgeries of mail that is real
MANY_SIMILAR = 10  # so many are a campaign too, though each differs more, as short texts do

# What one user's corrections can do to the model that all share.
LEAST_QUOTA, QUOTA_SHARE = 50, 0.1  # of each label it takes this many, or this share if that is more
MOST_OVERTURNED = 10  # more in a day, if they are most of a user's corrections, are a folder moved by mistake

# Learning from traffic.
SETTLE_DAYS = 2  # whole days for a user to object to a verdict; a later correction still replaces the label
PENDING_DAYS = 21  # a verdict that has not become a label by then is forgotten
VOUCHED, VOUCHED_UNSURE = 40, 4  # a correction shows that its user looked at so many verdicts before it
MOST_PENDING, MOST_SETTLED = 10_000, 4000  # the second is of each label

# Vetting a new model.
SPAM_PER_HAM = 3  # with more, and too little ham to reject by, most mail of a new kind comes out unsure
LOWER_CATCH = 0.1  # a new model may catch this much less of what the active one does, by chance
FEW_LABELS = 5  # so few odd labels are no pattern
MOST_RELABELLED = 0.2
MOST_ODD_HAM, MOST_ODD_SPAM = 0.5, 0.15  # honest ham often passes for spam, honest spam hardly ever for ham
CORRECTIONS_EXCUSED = 0.1  # corrections contradict the model by nature, so up to this share they are not odd
MISRANKING_GROWTH, MISRANKING_ALLOWED, MISRANKING_ALLOWED_NEW_METHOD = 2.5, 0.003, 0.03
LEARNABLE_AUC = 0.8
CLEAR_AUC, CLEAR_GAP = 0.65, 0.15  # mail that the starter knows nothing of falls in any order, but not apart
