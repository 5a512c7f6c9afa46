"""How this installation is set up. Each value is from a flag, else the environment, else config.toml."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spamfilter.errors import ConfigError

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network

MEGABYTE = 1024 * 1024
DAY = 24 * 3600
_SWITCH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class SecretFile(NamedTuple):
    path: str


Secret = str | SecretFile | None


def _number(kind: type, low: float, high: float = 10**9) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if not text.replace(".", "", kind is float).isdecimal() or not low <= kind(text) <= high:
            raise ValueError(f"{text!r} is not a {'whole ' * (kind is int)}number from {low:g} to {high:,}")
        return kind(text)

    return read


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCH:
        raise ValueError(f"{text!r} is neither true nor false")
    return _SWITCH[text.lower()]


def _networks(text: str) -> tuple[Any, ...]:
    from ipaddress import ip_network

    try:
        return tuple(map(ip_network, text.replace(",", " ").split()))
    except ValueError as error:
        raise ValueError(f"{error}; write a network like 192.0.2.0/24") from None


def _methods(text: str) -> tuple[str, ...]:
    methods = tuple(text.lower().replace(",", " ").split())
    if not methods or not set(methods) <= {"dmarc", "dkim", "spf"}:
        raise ValueError(f"{text!r} is not a list of dmarc, dkim and spf")
    return methods


def _value(metavar: str, help: str, default: object = None, read: Callable[[str], Any] = str) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": help, "read": read})


def _off(help: str) -> Any:
    return _value("", help, False, _switch)


@dataclass(eq=False, repr=False)
class Config:
    """`reject_at` is --reject-at, $SPAMFILTER_REJECT_AT and reject_at. A secret also has a `_file` form."""

    home: str = _value(
        "FOLDER", "Where mail, models and config.toml are kept.  [default: your data folder]", ""
    )
    model: str | None = _value("FILE", "Use this model file instead of the home's active model.")
    database: Secret = _value("URL", "A PostgreSQL database that several hosts share.")
    http: str | None = _value("ADDRESS", "Serve the HTTP API, Rspamd's protocol and the page.")
    spamd: str | None = _value("ADDRESS", "Serve SpamAssassin's protocol, for Exim and spamc.")
    milter: str | None = _value("ADDRESS", "Serve as a milter, for Postfix and Sendmail.")
    workers: int | None = _value(
        "N", "Processes.  [default: one a core, up to 4]", None, _number(int, 1, 256)
    )
    token: Secret = _value("FILE", "Holds the token for HTTP clients.")
    allow: "tuple[IPv4Network | IPv6Network, ...]" = _value(
        "NETWORK", "Let clients on this network score without the token.", (), _networks
    )
    allow_tell: bool = _off("Let spamd clients teach the filter (spamc -L).")
    reject_at: float | None = _value(
        "POINTS", "Reject spam from this many points, once tuned on 299 ham.", None, _number(float, 5, 9.9)
    )
    max_size: int = _value("MB", "The most that is kept of one request.", 64, _number(int, 1))
    timeout: float = _value(
        "SECONDS", "The longest that sending a request may take.", 60, _number(float, 1, 3600)
    )
    authserv_id: str | None = _value("NAME", "Trust the Authentication-Results of the server of this name.")
    authserv_methods: tuple[str, ...] = _value(
        "METHOD", "Trust only its results of this method.  [default: dmarc, dkim and spf]", (), _methods
    )
    judge_outbound: bool = _off("Judge mail from senders who are logged in, too.")
    history_days: int = _value(
        "DAYS", "Keep each verdict this long; 0 keeps none.", 14, _number(int, 0, 3650)
    )
    history_text: bool = _off("Keep each message's text in the history, so that it can be taught from there.")
    traffic_days: int = _value(
        "DAYS",
        "Keep hashes of the mail whose verdicts users let stand this long; 0 learns nothing from it.",
        180,
        _number(int, 0, 3650),
    )
    correspondent_days: int = _value(
        "DAYS", "Remember this long whom users wrote to.", 365, _number(int, 0, 36500)
    )
    keep_mail_days: int | None = _value(
        "DAYS",
        "Delete training mail this long after it was stored.  [default: never]",
        None,
        _number(int, 1, 36500),
    )
    deliver: Secret = _value("TARGET", "Where webhook mail goes: maildir:PATH, a relay, a URL or score-only.")
    webhook_secret: Secret = _value("FILE", "Holds the password in the webhook providers' URLs.")
    mailgun_key: Secret = _value("FILE", "Holds Mailgun's signing key.")
    ses_topic: tuple[str, ...] = _value(
        "ARN",
        "Take Amazon SES's mail from this SNS topic.",
        (),
        lambda text: tuple(text.replace(",", " ").split()),
    )
    imap_server: str | None = _value("SERVER", "HOST[:PORT] for TLS, or imap://HOST[:PORT] for STARTTLS.")
    imap_user: str | None = _value(
        "NAME", "The login name. If it is an address, your moves are that user's corrections."
    )
    imap_password: Secret = _value("FILE", "Holds the password.  [default: ask]")
    imap_password_command: Secret = _value("COMMAND", "Prints the password or token; run at each connection.")
    imap_oauth: bool = _off("The password is an OAuth 2 access token.")
    imap_ca_file: str | None = _value("FILE", "Trust these certificates instead of the system's.")
    imap_inbox: str = _value("FOLDER", "The folder of ham.", "INBOX")
    imap_junk: str | None = _value("FOLDER", "The folder of spam.  [default: the one marked as Junk]")
    imap_sent: str | None = _value("FOLDER", "The folder of sent mail.  [default: the one marked as Sent]")
    imap_limit: int = _value(
        "N", "Train on only the newest N messages of each folder.", 5000, _number(int, 1)
    )
    imap_read_days: int = _value(
        "DAYS",
        "How long new mail must lie where it is before that can count as a label; 0 for never.",
        7,
        _number(int, 0, 3650),
    )
    imap_sort: bool = _off("Move new, unread spam to Junk.")
    imap_watch: bool = _off("Keep running, and act on mail as it arrives.")
    imap_dry_run: bool = _off("Say what would be learned and moved, and change nothing.")
    imap_learn_own_verdicts: bool = _off("Also learn what this filter put where it is.")
    imap_force: bool = _off("Train on mail that was refused, and activate the model unchecked.")
    uses_home: bool = True  # a model file stands alone unless a home is named too
    origins: Mapping[str, str] = field(default_factory=dict)  # of the values that are not defaults
    flags: Mapping[str, object] = field(default_factory=dict)  # with which to load it again

    @property
    def max_bytes(self) -> int:
        return self.max_size * MEGABYTE

    def secret(self, name: str) -> str | None:
        """A file is read only now, since most commands neither need it nor may read it."""
        value: Secret = getattr(self, name)
        if not isinstance(value, SecretFile):
            secret = (value or "").strip()
        elif not (secret := Path(value.path).read_text("utf-8-sig", "replace").strip()):
            raise ConfigError(f"{value.path} is empty: it should hold a secret")
        if secret and name in ("token", "webhook_secret") and (len(secret) < 8 or not secret.isprintable()):
            raise ConfigError(f"the {name.replace('_', ' ')} must be one line of at least 8 characters")
        return secret or None


DECLARED = {each.name: each for each in fields(Config) if each.metadata}
SECRETS = [name for name, each in DECLARED.items() if each.type is Secret]
_KEYS = [*DECLARED, *(f"{name}_file" for name in SECRETS)]  # of two forms in one place, the later counts


def load_config(**flags: object) -> Config:
    given = {key: (os.environ.get(name := f"SPAMFILTER_{key.upper()}"), f"${name}") for key in _KEYS}
    layers: list[dict[str, Any]] = [
        {key: found for key, found in given.items() if found[0]},
        {key: (value, flag_of(key)) for key, value in flags.items() if value not in (None, (), "")},
    ]
    values, origins = _merged(layers)
    uses_home = "home" in values or "model" not in values
    home = os.path.abspath(os.path.expanduser(values.get("home") or _default_home()))
    if uses_home and (in_file := _read_file(os.path.join(home, "config.toml"))):
        values, origins = _merged([in_file, *layers])
    values["home"] = home
    return Config(**values, uses_home=uses_home, origins=origins, flags=flags)


def flag_of(key: str) -> str:
    return "--" + key.removeprefix("imap_").replace("_", "-")


def _merged(layers: list[dict[str, Any]]) -> tuple[dict[str, Any], dict[str, str]]:
    values, origins = {}, {}
    for key, (value, origin) in ((key, layer[key]) for layer in layers for key in _KEYS if key in layer):
        name = key if key in DECLARED else key.removesuffix("_file")
        text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        try:
            if isinstance(value, list | dict | bool) and DECLARED[name].metadata["read"] is str:
                raise ValueError("it takes one value, in quotes")
            values[name] = DECLARED[name].metadata["read"](text) if key == name else SecretFile(text)
        except ValueError as error:
            raise ConfigError(f"{origin}: {error}") from None
        origins[name] = origin
    return values, origins


def _read_file(path: str) -> dict[str, tuple[object, str]]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            import tomllib

            table = tomllib.loads(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if isinstance(table.get("imap"), dict):
        table |= {f"imap_{key}": value for key, value in table.pop("imap").items()}
    found = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key not in _KEYS or key == "home":
            from difflib import get_close_matches

            guess = "".join(f"; is it {each}?" for each in get_close_matches(key, set(_KEYS) - {key}, 1))
            raise ConfigError(f"{path}: {written} is not a key that this file takes{guess}")
        if isinstance(value, str) and value and (key == "model" or key.endswith("_file")):
            value = os.path.join(os.path.dirname(path), os.path.expanduser(value))
        if value != "":
            found[key] = (value, f"{written} in config.toml")
    return found


def _default_home() -> str:
    import platformdirs

    return platformdirs.user_data_dir("spamfilter")
