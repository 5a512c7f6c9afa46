"""Checking, teaching and the model, in headless Chromium."""

import re
import select
import socket
import sqlite3

from spamfilter.home.retraining import refit
from spamfilter.labels import Label
from tests.attachments import part, under
from tests.conftest import SAMPLES
from tests.homes import Admin, Scoring, copy_trained, mails, message, swapped, train, words
from tests.servers.page.browsing import Page
from tests.servers.page.conftest import MISLABELLED
from tests.servers.serving import SPAM


def test_score_teach_and_sign_out_by_keyboard(visit, trained_home):
    page = visit(workers=2)
    page.fill("#score", text="Claim your prize money now")
    assert page.text("#result mark.spam") in "Claim your prize money now"
    page.upload(SPAM)
    assert page.verdict() == page.service.score(SPAM)["verdict"] != "ham"
    page.choose("#result button[value=ham]")
    assert page.verdict() == page.service.score(SPAM)["verdict"] == "ham"
    assert "this very message" in page.text("#result [role=status]")
    page.choose("header button")
    assert page.count("#token") and not page.count("#model")
    page.browser.get_log("browser")  # a 401


def test_relabelling_and_undoing_it_leaves_the_home_as_it_was(visit, trained_home):
    page, admin = visit(), Admin()
    before = admin.labels(), admin.in_force().learned, admin.corrections(), page.service.score(MISLABELLED)
    assert page.text("#suspects .subject") == "<b>Claim</b> your prize"
    page.choose("#suspects button")
    assert admin.label_of(MISLABELLED) is Label.SPAM and page.service.score(MISLABELLED)["learned"]
    assert "relabelled spam" in page.text("#suspects li") and page.text("#suspects button") == "Undo"
    page.choose("#suspects button")
    assert (
        admin.labels(),
        admin.in_force().learned,
        admin.corrections(),
        page.service.score(MISLABELLED),
    ) == before


def test_a_rollback_is_announced_once(visit, trained_home):
    page, oldest = visit(), Admin().models()[-1].id
    page.choose(f"#history button[value='{oldest}']")
    assert page.text("#model-id") == page.service.score(b"hello")["model"] == oldest
    assert "Rolled back" in page.text("#notice")
    for again in (page.browser.refresh, lambda: page.browser.get(f"{page.service.url}/?done=rollback")):
        page.after(again)
        assert "Rolled back" not in page.text("body")


def test_a_refused_refit_heads_every_page(visit, home):
    admin = Admin(copy_trained(home))
    admin.learn_many(swapped(mails(60, 60)))
    assert "no refit" in refit(admin.database)
    page = visit()
    for section in ("/", "rules"):
        page.open(section)
        assert "as if ham and spam were swapped" in page.text("main > :first-child")


def test_teaching_says_what_it_will_match_and_offers_the_attachment(visit, trained_home):
    page = visit()
    page.fill("#score", text="Your parcel is waiting")
    assert "decides no real mail" in page.text("#reach")
    page.choose("#result button[value=spam]")
    assert "decides no real mail" in page.text("#result [role=status]")
    assert "learned" not in page.service.score(message("Your parcel is waiting"))

    page.upload(message("See below\n\n> Claim your prize", subject="Fwd: Prize"))
    assert "does not decide the original" in page.text("#reach")

    phishing = message("Confirm your password", subject="Account <b>closed</b>")
    page.upload(cover := under("Is this real?", part(phishing, "message/rfc822")))
    assert page.text(".attached .subject") == "Account <b>closed</b>"
    page.choose(".attached button[value=spam]")
    assert page.service.score(phishing)["learned"] and Admin().label_of(cover) is None


def test_an_empty_section_differs_from_one_that_cannot_be_worked_out(visit, home):
    copy_trained(home)
    page, sections = visit(), ("verdicts", "rules", "corrections")
    assert "doubts none" in page.text("#suspects")
    for section in sections:
        page.open(section)
        assert page.count(".empty") == 1 and not page.count(".failed")
    with sqlite3.connect(home / "mail.sqlite") as database:
        for table in ("history", "rules", "labels", "models"):
            database.execute(f"ALTER TABLE {table} RENAME TO lost_{table}")
    for section in (*sections, "/"):
        page.open(section)
        assert "no such table" in page.text(".failed") and not page.count(".empty")
    assert "fitted no model" not in page.text("#history")


def test_doubted_mail_that_the_home_lacks_is_not_passed_over(visit, trained_home):
    admin = Admin()
    for mail in list(admin.mail()):
        admin.learn(mail.raw, None)
    assert admin.label_of(MISLABELLED) is None
    assert re.search(r"doubts \d+ that cannot be shown", visit().text("#suspects"))


def test_the_history_says_what_changed_and_what_each_model_loses(visit, home, cli):
    train(copy_trained(home), mails(5, 3, start=100) + swapped(mails(ham=1)), force=True)
    cli("tune", "--max-ham-loss", "2%")
    tuned, added, first, starter = visit().texts("#history li")
    assert "Target from 0.1% to 2%" in tuned and "5 ham and 3 spam added; 1 relabelled" in added
    assert "replaced the starter" in first and "bundled starter" in starter
    assert "Ham lost: 0 of 60" in first and re.search(r"Ham lost: \d of 64.*Spam caught: [\d.]+%", added)


def test_a_target_is_previewed_and_then_applied(visit, trained_home):
    page, before = visit(), Scoring().model
    page.fill("#trade-off form", target="a lot")
    assert "Give a percentage" in page.text("#trade-off [role=alert]")
    page.fill("#trade-off form", target="2,5%")
    now, proposed = (page.text(f"#preview tr:last-child td:nth-child({column})") for column in (2, 3))
    assert float(proposed[:-1]) > float(now[:-1]) and page.count("#trade-off circle.proposed") == 1
    assert Scoring().model.id == before.id and page.fits_a_phone()
    page.choose("#trade-off button.main")
    after = Scoring().model
    assert after.settings.target.max_ham_loss == 0.025 and after.thresholds.spam < before.thresholds.spam
    assert page.text("#model-id") == after.id and f"{proposed} of" in page.text("#model")


def test_the_starter_leads_to_a_model_of_ones_own(visit, home, cli):
    Admin().learn_many(mails(ham=25, spam=5))
    page = visit()
    assert "add 15 more spam" in page.text("#first-steps") and not page.count("#refusal")
    assert page.text("#summary").startswith("The starter is scoring")
    Admin().learn_many(mails(spam=20, start=5))
    page.after(page.browser.refresh)
    cli(*page.text("#first-steps code").split()[1:])
    page.after(page.browser.refresh)
    assert not page.count("#first-steps") and "starter" not in page.text("#model-id")


def test_a_report_names_skipped_files_and_reaches_every_miss(browser, sample_model, tmp_path, cli):
    (folder := tmp_path / "mail").mkdir()
    for number in range(130):
        (folder / f"{number}.eml").write_bytes(message(words("ham", number), subject=f"Miss {number}"))
    for number in range(8):
        (folder / f"photo-{number}.png").write_bytes(b"\x89PNG\0")
    (folder / "broken.gz").write_bytes(b"\x1f\x8b\x08 cut short")
    sources = ("--spam", folder, "--ham", SAMPLES / "ham")
    cli("evaluate", *sources, "--model", sample_model, "--report", tmp_path / "report.html", code=3)
    browser.get((tmp_path / "report.html").as_uri())
    page = Page(browser, None)
    page.unfold("#missed")
    page.unfold("#left-out")
    assert set(page.texts("#missed .subject")) == {f"Miss {number}" for number in range(130)}
    assert all(
        name in page.text("#left-out") for name in ("broken.gz", *(f"photo-{n}.png" for n in range(8)))
    )
    assert page.fits_a_phone()


def test_a_dropped_message_full_of_markup_stays_text_and_fits_a_phone(visit):
    page = visit()
    with socket.create_server(("127.0.0.1", 0)) as trap:
        url = f"http://127.0.0.1:{trap.getsockname()[1]}/{'long' * 50}"
        markup = f"</pre></textarea>\"'><script>document.title='ran'</script><img src={url}> {{{{ 7 * 7 }}}}"
        raw = (
            f"From: {markup}\nSubject: {markup}\nContent-Type: multipart/mixed; boundary=b\n\n"
            f"--b\nContent-Type: text/plain\n\nprize {markup}\n"
            f"--b\nContent-Type: text/html\n\n<a href={url}>claim</a><img src={url}><iframe src={url}>\n"
            '--b\nContent-Type: image/png; name="<img src=x>.png"\n\nx\n--b--\n'
        )
        drop = """
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([arguments[0]], "dropped.eml"));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        """
        page.after(page.browser.execute_script, drop, raw)
        assert page.find("#result .mail").get_property("textContent").count(markup) == 3
        assert page.count("#result :is(script, img, iframe, a)") == 0
        assert page.browser.title == "spamfilter"
        assert page.fits_a_phone()
        assert select.select([trap], [], [], 0)[0] == []
