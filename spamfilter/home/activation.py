"""Changing which model is active without fitting one, and bringing a home's files up to date."""

from sqlalchemy import Connection

from spamfilter.errors import ModelError
from spamfilter.home import notes, set_aside, versions
from spamfilter.home.database import Database, read_state, set_state
from spamfilter.home.kept import Kept
from spamfilter.home.publishing import publish_corrections, publish_model, publish_people
from spamfilter.home.schema import new_epoch
from spamfilter.home.teaching import review_corrections
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.model.recipe import RECIPE

STARTER = "starter"


def rollback(database: Database, model_id: str | None = None) -> versions.ModelVersion:
    """Activate a kept model or the starter; by default the one that the active model replaced."""
    kept = Kept(database).models()
    active = next((version for version in kept if version.active), None)
    if active is None or (model_id is None and active.reason == STARTER):
        raise ModelError("there is no earlier model to roll back to; see `spamfilter models list`")
    wanted = model_id or active.replaced or STARTER
    if wanted != STARTER and all(version.id != wanted for version in kept):
        raise ModelError(f"model {wanted} is not kept; name one from `spamfilter models list`, or {STARTER}")
    with database.writing() as connection:
        _set_aside(connection, read_state(connection).active, wanted)
        if wanted == STARTER:
            _activate_starter(connection)
        else:
            Model.from_bytes(versions.data(connection, wanted) or b"")  # only one that loads may be active
            set_state(connection, active=wanted)
        # Or a background refit would replace it at once.
        set_state(connection, settled_revision=read_state(connection).revision, refusal=None)
        chosen = next(version for version in versions.listing(connection) if version.active)
    publish_model(database)
    review_corrections(database)
    return chosen


def activate_starter(database: Database) -> None:
    with database.writing() as connection:
        _activate_starter(connection)
    publish_model(database)


def _activate_starter(connection: Connection) -> None:
    starter = Model.load(STARTER_PATH)
    versions.activate(connection, starter, STARTER, starter.held_out)


def activate_tuned(database: Database, untuned: Model, tuned: Model) -> None:
    with database.writing() as connection:
        versions.activate(connection, tuned, "tune", versions.baseline(connection, untuned))
    publish_model(database)


def sync(database: Database) -> None:
    if database.read(notes.features_version, RECIPE.version) < RECIPE.version:
        _upgrade(database)
    if database.exists():
        publish_corrections(database)
        publish_people(database)
        publish_model(database)


def _upgrade(database: Database) -> None:
    """Mail is read otherwise than before, so fingerprints are taken again and a refit becomes due."""
    with database.writing() as connection:
        if fitted := [kept.id for kept in versions.listing(connection) if kept.reason != STARTER]:
            # If the newest is not the active one it was rolled back, and that must hold.
            _set_aside(connection, fitted[0], read_state(connection).active)
            set_state(connection, settled_revision=-1)
    review_corrections(database)
    with database.writing() as connection:
        notes.set_features_version(connection, RECIPE.version)
        set_state(connection, epoch=new_epoch())


def _set_aside(connection: Connection, abandoned: str | None, restored: str | None) -> None:
    set_aside.after_rollback(
        connection, *(versions.kept_baseline(connection, id) for id in (abandoned, restored))
    )
