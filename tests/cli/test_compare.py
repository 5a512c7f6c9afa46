import csv

from spamfilter.training.classifiers import MAIN_CLASSIFIERS
from tests.conftest import SAMPLES


def test_the_table_ranks_the_main_classifiers(cli, home):
    out = cli("compare", SAMPLES).out
    assert "older 28 ham and 28 spam; measured on the newer 12 ham and 12 spam" in out
    rows = [line.split() for line in out.splitlines() if line.startswith(MAIN_CLASSIFIERS)]
    assert sorted(row[0] for row in rows) == sorted(MAIN_CLASSIFIERS)
    misranked = [float(row[1].rstrip("%")) for row in rows]
    assert misranked == sorted(misranked) and misranked[0] < 20
    assert not home.exists()


def test_csv_holds_only_the_classifier_and_numbers(cli):
    (row,) = csv.DictReader(cli("compare", SAMPLES, "--csv", "--classifier", "logistic").out.splitlines())
    assert row.pop("classifier") == "logistic"
    assert float(row["training_seconds"]) > 0 and float(row["messages_per_second"]) > 0
    assert all(cell[0].isdigit() for cell in row.values() if cell)


def test_one_class_is_refused_in_one_line(cli):
    (line,) = cli("compare", "--ham", SAMPLES / "ham", code=2).err.splitlines()
    assert "spam" in line.removeprefix("spamfilter")
