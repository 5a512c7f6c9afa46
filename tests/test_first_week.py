"""A new server's first week, through Postfix and Dovecot. Users only report spam, and nobody trains."""

import os
from types import SimpleNamespace

from tests.cli.test_learn_on_move import TOKEN, install_recipe
from tests.conftest import require
from tests.dovecot import Dovecot
from tests.homes import message, words
from tests.postfix import running_postfix
from tests.running import free_port, serving, wait_for
from tests.servers.serving import recipe
from tests.test_many_users import ANN, BOB, CAT, POSTFIX, Office

CLOCK = "import time\ntime.time = lambda now=time.time: now() + {} * 86400\n"


def mail(kind, seed):
    return message(words(kind, seed), sender := f"a@{kind}{seed}.example"), sender


def test_it_leaves_the_starter_by_itself(tmp_path):
    require("curl")
    ports = SimpleNamespace(http=free_port(), milter=free_port(), spamd=None)

    def on_day(day):
        (clock := tmp_path / str(day)).mkdir()
        (clock / "sitecustomize.py").write_text(CLOCK.format(day))
        path = os.pathsep.join(filter(None, [str(clock), os.environ.get("PYTHONPATH")]))
        addresses = (f"--http=127.0.0.1:{ports.http}", f"--milter=127.0.0.1:{ports.milter}")
        return serving(*addresses, http=False, token=TOKEN, env={"PYTHONPATH": path})

    with Dovecot() as dovecot:
        install_recipe(dovecot, 1, ports.http)
        with running_postfix(recipe("/etc/postfix/main.cf", ports) + POSTFIX.format(dovecot.lmtp)) as (
            port,
            _,
        ):
            office = Office(port, dovecot)
            for day in range(4):
                with on_day(day) as service:
                    assert service.json("GET", "/healthz")["summary"].startswith("The starter")
                    for seed, user in enumerate([ANN, BOB] * 4, day * 100):
                        office.verdict(*mail("ham", seed), user)
                        assert office.verdict(*mail("spam", seed), user, move_to=["Junk"]) != "spam"
            with on_day(7) as service:
                wait_for(lambda: "refitted on" in service.log(), seconds=90)
                assert service.json("GET", "/healthz")["summary"].startswith("A model of your own")
                for kind in ("ham", "spam"):  # for a user who never corrects
                    assert [office.verdict(*mail(kind, 900 + n), CAT) for n in range(5)] == [kind] * 5
