"""Files as people really have them: each gives the right answer, or a message that names the doubt."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from simulate_intervals import WORLDS, coverage

import seqlab
from seqlab.datasets import Batch
from seqlab.run.in_memory import as_files
from seqlab.settings.resolve import complete

RNG = np.random.default_rng(0)
MONTHS = pd.date_range("2015-01", periods=60, freq="MS")
DAYS = pd.date_range("2024-01-01", periods=90)
HOURS = pd.date_range("2024-10-20", periods=240, freq="h")


def wave(rows, level=50.0):
    return (level * (1 + 0.1 * np.sin(0.9 * np.arange(rows)) + 0.01 * RNG.standard_normal(rows))).round(2)


def forecast(data, folder, **given):
    seqlab.train("linear", data=data, save=folder / "model", **given)
    return seqlab.load(folder / "model").predict(data)


SALES = pd.concat(
    pd.DataFrame({"date": MONTHS, "shop": shop, "sold": wave(60, level) + np.arange(60)})
    for shop, level in (("Market 1", 50), ("Market 2", 9000))
)
LAYOUTS = {
    "iso": lambda dates: {"date": dates.dt.strftime("%Y-%m-%d")},
    "short years": lambda dates: {"when": dates.dt.strftime("%m/%d/%y")},
    "zone": lambda dates: {"T": dates.dt.tz_localize("Asia/Kolkata").astype(str)},
    "summer time": lambda dates: {"stamp": dates.dt.tz_localize("Europe/Berlin").astype(str)},
    "split": lambda dates: {"Year": dates.dt.year, "Month": dates.dt.month},
    "month names": lambda dates: {"month": dates.dt.month_name(), "Jahr": dates.dt.year},
    "three parts": lambda dates: {"year": dates.dt.year, "month": dates.dt.month, "day": 1},
    "other names": lambda dates: {"Jahr": dates.dt.year, "Monat": dates.dt.month},
}


@pytest.fixture(scope="module")
def plainly(tmp_path_factory):
    return [answer["sold"] for answer in forecast(SALES, tmp_path_factory.mktemp("plain"))]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(list(LAYOUTS)),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["sold", "T", "time", "y", "period"]),
    st.sampled_from(",;\t"),
)
def test_any_layout_gives_the_same_forecasts_or_names_its_doubt(
    plainly, tmp_path, layout, newest_first, by_shop, name, separator
):
    rows = SALES.sort_values(["shop", "date"] if by_shop else ["date", "shop"], ascending=not newest_first)
    name += "2" * (name in LAYOUTS[layout](rows["date"]))
    table = pd.DataFrame(LAYOUTS[layout](rows["date"]) | {"shop": rows["shop"], name: rows["sold"]})
    table.to_csv(tmp_path / "sales.csv", sep=separator, index=False)
    said = {}
    if layout == "other names":
        with pytest.raises(seqlab.InputError, match="time_column=Jahr,Monat"):
            seqlab.inspect(tmp_path / "sales.csv")
        said = {"time_column": "Jahr,Monat"}
    answers = forecast(tmp_path / "sales.csv", tmp_path, **said)
    assert [answer[name] for answer in answers] == pytest.approx(plainly)
    assert all("2020-01-01" in answer.values() for answer in answers)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({"date": HOURS.date, "hour": HOURS.hour}, {"date": "2024-10-30", "hour": 0}),
        ({"date": HOURS.date, "hour": HOURS.hour + 1}, {"date": "2024-10-30", "hour": 1}),
        ({"Date": HOURS.strftime("%d/%m/%Y"), "Time": HOURS.strftime("%H.%M.%S")}, {"Date": "2024-10-30 00:00:00"}),
        ({"at": HOURS.tz_localize("Asia/Kolkata")}, {"at": "2024-10-30 00:00:00+05:30"}),
        ({"at": HOURS.tz_localize("UTC").tz_convert("Europe/Berlin")}, {"at": "2024-10-30 01:00:00+01:00"}),
        ({"at": HOURS.tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None)}, {"at": "2024-10-30 01:00:00"}),
        ({"at": pd.date_range("1960", periods=240, freq="MS").strftime("%m/%d/%y")}, {"at": "1980-01-01"}),
        ({"year": 1960 + np.arange(240) // 4, "quarter": 1 + np.arange(240) % 4}, {"year": 2020, "quarter": 1}),
    ],
)
def test_time_is_one_series_with_no_gaps_and_goes_on_in_its_own_terms(tmp_path, times, expected):
    table = pd.DataFrame(times | {"load": wave(240)})
    assert [seqlab.inspect(table)[key] for key in ("series", "examples", "missing")] == [1, 240, 0]
    assert expected.items() <= forecast(table, tmp_path)[0].items()


def test_series_on_different_weekdays_keep_their_own(tmp_path):
    shops = (("north", "W-MON", 100), ("south", "W-THU", 900))
    table = pd.concat(
        pd.DataFrame({"shop": shop, "date": pd.date_range("2024", periods=40, freq=day), "sold": wave(40, level)})
        for shop, day, level in shops
    )
    assert [answer["date"] for answer in forecast(table, tmp_path)] == ["2024-10-07", "2024-10-10"]
    with pytest.raises(seqlab.InputError, match="several series on different days"):
        seqlab.inspect(table.sort_values("date"))


def test_a_column_that_the_date_gives_is_read_and_not_forecast():
    assert seqlab.inspect(pd.DataFrame({"date": DAYS, "price": wave(90), "wd": DAYS.day_of_week}))["targets"] == [
        "price"
    ]


def test_intervals_keep_their_sign_and_overwrite_no_forecast(tmp_path):
    assert forecast(pd.DataFrame({"units": RNG.poisson(0.3, 200) * 9}), tmp_path)[0]["units_low"] == 0
    (answer,) = forecast(pd.DataFrame({"temp": wave(90), "temp_low": wave(90, 10)}), tmp_path)
    assert answer["temp_low"] < 15 < answer["temp_low_"] < answer["temp"]


@pytest.mark.parametrize("name", ["a random walk", "two walks, a thousandfold apart"])
def test_intervals_hold_their_share_far_ahead_and_for_each_series(name):
    for shares in coverage(WORLDS[name], repeats=40).values():
        assert 0.8 <= shares[-4:].mean() <= 0.99


def test_a_model_refuses_another_step_and_learns_nothing_from_test_rows(tmp_path):
    table = pd.DataFrame({"date": DAYS, "sky": RNG.choice(["sun", "rain"], 90), "sold": wave(90)})
    first = forecast(table, tmp_path)
    with pytest.raises(seqlab.InputError, match="7 days apart, and the model learnt from rows 1 day apart"):
        seqlab.load(tmp_path / "model").predict(table[::7])
    seqlab.train("linear", data=table.assign(sky=table["sky"].mask(table.index == 85, "snow")), save=tmp_path / "other")
    assert seqlab.load(tmp_path / "other").predict(table) == first


def people(count=20):
    """Each is easy to recognise, and their label is a toss of a coin."""
    rows = []
    for person in range(count):
        mark, label = 3 * RNG.standard_normal(2), ("ill", "well")[person % 2]
        for take in range(6):
            rows += [
                (f"P{person}", 6 * person + take, t, *(mark + 0.1 * RNG.standard_normal(2)), label) for t in range(5)
            ]
    return pd.DataFrame(rows, columns=["who", "recording_id", "t", "x", "z", "label"])


def test_a_group_stays_on_one_side_of_the_split():
    def marks(table, **given):
        with as_files({"arch": "linear", "data": table, **given}) as given:
            parts = complete(given).load_task().texts
        return [{whose[x] for x in own.values[:, 0]} for own in parts.values()]

    table = people()
    whose = dict(zip(table["x"], table["who"]))
    assert sum(map(len, marks(table))) == 20 < sum(map(len, marks(table, ignore="who")))
    numbered = table.assign(who=table["who"].str[1:].astype(int))
    assert sum(map(len, marks(numbered, group_column="who"))) == 20
    assert seqlab.inspect(numbered.rename(columns={"who": "subject"}))["features"] == 2


def test_a_column_that_may_be_a_group_of_texts_is_used_or_pointed_out():
    table = pd.DataFrame({"text": [f"this is text {n}" for n in range(80)], "label": list("ab") * 40})
    writers = [f"w{n // 8}" for n in range(80)]
    assert "stays on one side" in " ".join(seqlab.inspect(table.assign(author=writers))["notes"])
    assert "group_column" in " ".join(seqlab.inspect(table.assign(origin=writers))["notes"])


LIFE = RNG.uniform(100, 900, 200).round(1)
WEAR = LIFE[:, None] / 1000 + 0.02 * RNG.standard_normal((200, 8))


@pytest.mark.parametrize("arch", ["linear", "trees", "gru"])
def test_a_number_is_learnt_from_a_sequence(tmp_path, arch):
    record = seqlab.train(arch, data=(WEAR, LIFE), save=tmp_path / "model", **({"steps": 200} if arch == "gru" else {}))
    values = [answer["value"] for answer in seqlab.load(tmp_path / "model").predict(WEAR)]
    assert record.test_rmse < 40 and np.abs(values - LIFE).mean() < 30
    assert float(seqlab.explain(tmp_path / "model", WEAR[0]).answer) == pytest.approx(values[0], rel=0.01)


def test_regression_is_found_in_every_kind_of_file(no_figures, tmp_path):
    lines = [",".join(map(str, row)) + f":{life}" for row, life in zip(WEAR, LIFE)]
    (tmp_path / "life.ts").write_text("\n".join(["@problemName L", "@targetLabel true", "@data", *lines]))
    wide = pd.DataFrame(WEAR, columns=[f"t{n}" for n in range(8)]).assign(target=LIFE)
    long = pd.DataFrame(
        {"id": np.arange(200).repeat(8), "t": list(range(8)) * 200, "x": WEAR.ravel(), "life": LIFE.repeat(8)}
    )
    texts = pd.DataFrame(
        {"text": [f"it was {'very ' * int(life // 100)}good {n}" for n, life in enumerate(LIFE)], "price": LIFE}
    )
    for data, said in ((tmp_path / "life.ts", {}), (wide, {}), (long, {"label_column": "life"}), (texts, {})):
        assert seqlab.inspect(data, **said)["range"] == [LIFE.min(), LIFE.max()]
    runs = seqlab.compare(
        data=texts, out=tmp_path / "out", architectures=["ffnn", "linear"], steps=20, trials=1, workers=1
    )
    assert (runs["file_bytes"] > 0).all() and (runs["latency_seconds"] > 0).all()
    assert "value" in seqlab.load(tmp_path / "out" / "best.safetensors").predict("very very good")[0]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_trees_that_are_kept_answer_as_scikit_learns_do(classes):
    from sklearn import ensemble

    from seqlab.arch.baselines import trees

    batch = Batch(WEAR.T[..., None], (LIFE * classes // 900).astype(int) if classes else LIFE[:, None])
    ours = trees.TreeClassifier(classes) if classes else trees.TreeRegressor(1, 1, None)
    ours.fit([batch])
    make = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    x = ours.features(batch)
    theirs = make(max_iter=200, min_samples_leaf=6, early_stopping=False).fit(x, batch.targets.ravel())
    found = ours.probabilities(batch) if classes else ours.predict(batch).ravel()
    assert found == pytest.approx((theirs.predict_proba if classes else theirs.predict)(x), abs=1e-6)


def test_a_perfect_score_on_few_examples_has_a_wide_interval(no_figures, tmp_path):
    X = np.arange(400)[:, None] % 2 + 0.1 * RNG.standard_normal((400, 4))
    seqlab.compare(data=(X, np.arange(400) % 2), out=tmp_path, architectures=["linear"], workers=1)
    assert "100.0% (92.8% to 100.0%)" in (tmp_path / "report.md").read_text("utf-8")


def test_files_that_other_programs_write_are_read(tmp_path):
    rows = [f"{day:%F},{value}" for day, value in zip(DAYS, wave(90))]
    texts = {
        "r.csv": '"date","x"\n' + "".join(f'"{n}",{row}\n' for n, row in enumerate(rows, 1)),
        "short.csv": "date,x,closed\n" + "".join(f"{row}{',yes' * (n % 30 == 9)}\n" for n, row in enumerate(rows)),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    with zipfile.ZipFile(tmp_path / "finder.zip", "w") as archive:
        archive.writestr("r.csv", texts["r.csv"])
        archive.writestr("__MACOSX/._r.csv", b"\0\5")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About this workbook": ["Made for the shop"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"date": DAYS, "x": wave(90)}).to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(seqlab.InputError, match="the sheets 'Notes', 'Data'"):
        seqlab.inspect(tmp_path / "book.xlsx")
    for name, said in (("r.csv", {}), ("short.csv", {}), ("finder.zip", {}), ("book.xlsx", {"sheet": "data"})):
        assert [seqlab.inspect(tmp_path / name, **said)[key] for key in ("targets", "examples")] == [["x"], 90]
    (tmp_path / "a.ts").write_text(
        "@problemName A\n@data\n(2024-01-01 10:00,1.5),(2024-01-01 11:00,2):up\n(0,3),(1,4):down"
    )
    assert seqlab.inspect(tmp_path / "a.ts")["tokens"] == 4


def test_predict_reads_a_file_as_training_did_and_a_text_has_one_label(tmp_path):
    rows = [f"this is text {n} about {word}\t{word}" for n, word in enumerate(["bills", "posts"] * 20)]
    (tmp_path / "mail.txt").write_text("\n".join(["text\tlabel", *rows]))
    assert len(forecast(Path(tmp_path / "mail.txt"), tmp_path)) == 40
    (tmp_path / "two.tsv").write_text("\n".join(["text\tlabel", *rows, "a b c\tbills,posts", "c b a\tposts,bills"]))
    with pytest.raises(seqlab.InputError, match="looks like several labels"):
        seqlab.inspect(tmp_path / "two.tsv")
    assert len(seqlab.inspect(tmp_path / "two.tsv", label_column="label")["labels"]) == 3


@pytest.mark.parametrize(
    ("write", "step", "expected"),
    [
        (lambda day: f"{day:%d.%m.%Y}", "D", "01.03.2024"),
        (lambda day: f"{day.month}/{day.day}/{day.year}", "D", "3/1/2024"),
        (lambda day: f"{day.day} {day:%b %Y}", "D", "1 Mar 2024"),
        (lambda day: f"{day:%Y-%m}", "MS", "2029-01"),
        (lambda day: f"{day:%d/%m/%Y %H:%M}", "12h", "31/01/2024 00:00"),
    ],
)
def test_a_forecast_is_dated_in_the_files_own_notation(tmp_path, write, step, expected):
    days = pd.date_range("2024-01-01", periods=60, freq=step)
    table = pd.DataFrame({"date": list(map(write, days)), "sold": np.sin(np.arange(60)).round(3)})
    table.to_csv(file := tmp_path / "sales.csv", index=False)
    seqlab.train("linear", data=file, length=3, save=tmp_path / "model")
    assert seqlab.load(tmp_path / "model").predict(file)[0]["date"] == expected


PRICED = [f"{'very ' * (n % 7)}large flat number {n},{100 + 17.5 * n}" for n in range(40)]


@pytest.mark.parametrize("rows", [[*PRICED, "Total,17650.0"], [",EUR", *PRICED]], ids=["total", "units"])
def test_a_total_or_a_row_of_units_is_no_text_to_regress_on(tmp_path, rows):
    (file := tmp_path / "flats.csv").write_text("\n".join(["text,price", *rows]))
    facts = seqlab.inspect(file)
    assert (facts["kind"], facts["examples"], facts["range"]) == ("regression", 40, [100, 782.5])


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "about 5"])
def test_one_bad_amount_does_not_turn_regression_into_classification(tmp_path, cell):
    (file := tmp_path / "flats.csv").write_text("\n".join(["text,price", *PRICED[:9], f"a flat,{cell}", *PRICED[9:]]))
    with pytest.raises(seqlab.InputError, match=f"the label '{cell}' is not a number"):
        seqlab.inspect(file)


@pytest.mark.parametrize("column", [{"price": [1.5, 2.5]}, {"label": ["cheap", "dear"]}])
def test_predict_does_not_take_the_answers_for_texts_that_are_missing(tmp_path, column):
    (file := tmp_path / "flats.csv").write_text("\n".join(["text,price", *PRICED]))
    seqlab.train("linear", data=file, save=tmp_path / "model")
    with pytest.raises(seqlab.InputError, match="learnt from the column 'text'"):
        seqlab.load(tmp_path / "model").predict(pd.DataFrame(column))
