"""Series and labelled sequences, as people have them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import seqlab
from seqlab.datasets.metrics import Answers
from seqlab.datasets.readers import Hints, read_file
from seqlab.errors import InputError
from seqlab.run.in_memory import as_files
from seqlab.settings.task_loading import find_task, load_task


def read(data, **hints):
    with as_files({"data": data}) as given:
        return read_file(given["data"], Hints(**hints))


def task_of(frame, **settings):
    with as_files({"data": frame, **settings}) as given:
        return load_task(find_task(given))


@pytest.mark.parametrize(
    ("frequency", "following"),
    [
        ("D", "2022-03-04"),
        ("B", "2022-03-28"),
        ("h", "2022-01-05 12:00:00"),
        ("15min", "2022-01-03 15:00:00"),
        ("W-SUN", "2023-03-05"),
        ("MS", "2027-02-01"),
        ("ME", "2027-01-31"),
        ("QS", "2037-04-01"),
        ("YE", "2082-12-31"),
    ],
)
def test_a_missing_date_keeps_its_place_and_the_calendar_goes_on(frequency, following):
    frame = pd.DataFrame({"x": np.arange(60) ** 1.5}, pd.date_range("2022-01-03", periods=60, freq=frequency))
    numbers = read(frame.drop(frame.index[[7, 8, 30]]).sample(frac=1, random_state=0)).content
    assert np.flatnonzero(np.isnan(numbers.values)).tolist() == [7, 8, 30] and len(numbers.values) == 60
    assert numbers.layout.calendar.names(np.array([numbers.starts[""] + 60])) == [following]


def test_closed_hours_and_a_change_of_the_clocks_are_no_gaps():
    office = pd.date_range("2022-01-03 09:00", periods=200, freq="bh")
    local = pd.date_range("2022-03-01", periods=200, tz="Europe/Paris")
    compact = pd.date_range("2022-01-01", periods=200).strftime("%Y%m%d").astype(int)
    for times in (office, local, compact):
        assert len(read(pd.DataFrame({"date": times, "x": np.sin(np.arange(200))})).content.values) == 200


def test_the_first_of_each_month_is_not_taken_for_twelve_days_a_year():
    dates = pd.date_range("2020-01-01", periods=36, freq="MS").strftime("%d/%m/%Y")
    assert read(pd.DataFrame({"date": dates, "x": np.arange(36.0) ** 2})).content.layout.calendar.unit == "month"


def test_a_mistyped_year_is_named():
    dates = [*pd.date_range("2020-01-01", periods=30).strftime("%F"), "2120-01-31"]
    with pytest.raises(InputError, match="steps are missing between lines 30 and 31"):
        read(pd.DataFrame({"date": dates, "x": np.arange(31.0) ** 2}))


def test_a_missing_value_is_filled_from_the_past_and_never_scored():
    x = np.arange(100.0) ** 2
    x[[0, 10, 90]] = np.nan
    task = task_of(pd.DataFrame({"x": x}), length=3, horizon=2)
    window = task.codec.windows(task.history, np.array([11]))[:, 0]
    assert window[0, 0] == window[1, 0] < 0 and window[:, 2].tolist() == [0, 1, 0]
    right = np.concatenate([batch.targets for batch in task.read("test")])
    actual = task.codec.forecasts(task.history, task.lasts["test"], right)[..., 0]
    assert set(actual[~np.isnan(actual)].round()) == set(x[85:][~np.isnan(x[85:])])
    known, scores = ~np.isnan(actual), task.measure("test", Answers(np.empty(0), np.zeros_like(right), right))
    last = np.broadcast_to(task.history.filled[task.lasts["test"]], actual.shape)
    assert scores["rmse"] == pytest.approx(root_mean_squared_error(actual[known], last[known]))
    assert scores["mae"] == pytest.approx(mean_absolute_error(actual[known], last[known]))


def test_later_rows_change_nothing_that_training_sees():
    x = np.random.default_rng(0).random(100)
    first, second = (task_of(pd.DataFrame({"x": np.r_[x[:70], later]}), horizon=5) for later in (x[70:], 9 + x[70:]))
    for a, b in zip(first.read("train"), second.read("train"), strict=True):
        assert np.array_equal(a.inputs, b.inputs) and np.array_equal(a.targets, b.targets, equal_nan=True)


@pytest.mark.parametrize("layout", ["blocks", "by date", "no dates", "numbered"])
def test_each_of_several_series_is_split_in_time_and_no_window_crosses_them(layout):
    days, shops = pd.date_range("2022-03-01", periods=60), [7, 8, 9] if layout == "numbered" else ["a", "b", "c"]
    frame = pd.DataFrame(
        {
            "shop": np.repeat(shops, 60),
            "day": np.tile(days, 3),
            "x": np.repeat([0, 1e3, 2e3], 60) + np.tile(np.arange(60) + 0.5, 3),
        }
    )
    task = task_of({"by date": frame.sort_values("day"), "no dates": frame.drop(columns="day")}.get(layout, frame))
    assert task.lasts["test"].tolist() == [60 * shop + row for shop in range(3) for row in range(50, 59)]
    assert np.abs(next(task.read("train")).inputs[..., 0]).max() < 60 and task.codec.columns == ["x"]


def test_a_category_is_an_input():
    frame = pd.DataFrame(
        {
            "date": pd.date_range("2022-03-01", periods=60),
            "sky": ["sun", "rain", "Rain"] * 20,
            "x": np.arange(60.0) ** 2,
        }
    )
    task = task_of(frame)
    assert task.codec.layout.categories == {"sky": ["rain", "sun"]} and task.features == 4


SEQUENCES = np.random.default_rng(0).random((30, 13)).round(3)
LABELS = [n % 3 for n in range(30)]


def test_labelled_sequences_read_the_same_in_every_layout(tmp_path):
    ragged = [row[: 13 - n % 4] for n, row in enumerate(SEQUENCES)]
    wide = pd.DataFrame(map(pd.Series, ragged)).add_prefix("t")
    long = pd.DataFrame(
        [(f"s{n}", t, x, LABELS[n]) for n, row in enumerate(ragged) for t, x in enumerate(row)],
        columns=["id", "step", "x", "label"],
    )
    pd.concat([pd.Series(LABELS), wide], axis=1).to_csv(
        tmp_path / "A_TRAIN.tsv", sep="\t", header=False, index=False, na_rep="NaN"
    )
    lines = (f"{','.join(map(str, row))}:{label}" for row, label in zip(ragged, LABELS))
    (tmp_path / "a.ts").write_text("\n".join(["# about", "@problemName A", "@classLabel true 0 1 2", "@data", *lines]))
    for data in (
        wide.assign(label=LABELS),
        long,
        long.sort_values("step", kind="stable"),
        tmp_path / "A_TRAIN.tsv",
        tmp_path / "a.ts",
        (ragged, LABELS),
    ):
        kind, content, *_ = read(data)
        assert kind == "sequences" and content.labels == list(map(str, LABELS))
        assert [own[:, 0].tolist() for own in content.sequences] == [row.tolist() for row in ragged]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"shop": ["a", "b"] * 15, "x": SEQUENCES[:, 0]}), "id_column"),
        (
            pd.DataFrame(SEQUENCES[:, :4], columns=list("abcd")).assign(sky=list("xxyxyy") * 5),
            "--label-column NAME or --kind",
        ),
        ((SEQUENCES, LABELS[:5]), "one label for each"),
        (([[1, 2], ["a"]], [0, 1]), "sequence 1 of X must be numbers"),
        ({"x": [1]}, "must be a file, a DataFrame"),
    ],
)
def test_a_doubt_is_named_with_what_settles_it(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.zip", "a.tsv.bz2", "a.csv.xz", "a.xlsx", "a.parquet"])
def test_every_format_gives_the_same_table(tmp_path, name):
    series = pd.DataFrame({"date": pd.date_range("2022-01-01", periods=30), "x": SEQUENCES[:, 0]})
    texts = pd.DataFrame({"text": [f"café {n} was fine" for n in range(30)], "label": ["NA", "1", "b"] * 10})
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    for frame in (series, texts):
        options = {"sep": "\t"} if "tsv" in name else {}
        getattr(frame, {"xlsx": "to_excel", "parquet": "to_parquet"}.get(name[2:], "to_csv"))(
            tmp_path / name, index=False, **options
        )
        facts, expected = seqlab.inspect(tmp_path / name), seqlab.inspect(frame)
        assert facts | {"notes": []} == expected | {"notes": []} and facts["examples"] == 30


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"text,label\n" * 99)[:25])
    with pytest.raises(InputError, match=f"{name} cannot be"):
        read(tmp_path / name)


def test_a_series_is_scaled_by_its_training_rows_and_a_window_ends_before_its_answer():
    values = np.concatenate([2 * np.arange(70.0), 138 + 6 * np.arange(1.0, 31)])
    task = task_of(pd.DataFrame({"load": values}), length=4)
    assert task.codec.scales == [2] and task.baseline == 9
    first = next(task.read("valid"))
    assert (first.inputs[:, 0, 0] * 8).tolist() == [-6, -4, -2, 0] and first.targets[0] == 3


@pytest.mark.parametrize("respell", [str.upper, "{}.".format])
def test_an_id_or_a_label_spelt_another_way_is_the_same_one(respell):
    rows = [(f"shop {n}", day, day * n / 7, ["up", "down"][n % 2]) for n in range(4) for day in range(30)]
    clean = pd.DataFrame(rows, columns=["id", "time", "sold", "label"])
    typed = clean.copy()
    typed.loc[3, "id"], typed.loc[40, "label"] = respell("shop 0"), respell("down")
    assert read(typed).content.labels == ["up", "down", "up", "down"]
    assert list(read(typed.drop(columns="label")).content.series) == [f"shop {n}" for n in range(4)]
