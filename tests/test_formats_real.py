"""Files as their publishers wrote them."""

import json

import numpy as np
import pytest

from tsindex import InputError
from tsindex.formats import read


def same(found, wanted):
    return np.array_equal(found, np.array(wanted, float), equal_nan=True)


def test_every_file_reads_as_expected_with_no_option(data):
    for name, expected in json.loads((data / "formats/expected.json").read_text("utf-8")).items():
        records = list(read(data / "formats" / name))
        stem = name.rpartition(".")[0]
        assert len(records) == expected["n_series"], name
        assert sum(len(record.values) for record in records) == expected["total_length"], name
        assert sum(np.isnan(record.values).sum() for record in records) == expected["missing"], name
        for record, series in zip(records, expected["series"], strict=False):
            stem = stem.removesuffix("_20181014")  # a recording is named without the date in its file's name
            assert record.id == (stem if len(records) == 1 else f"{stem}/{series['id']}")
            assert len(record.values) == series["length"], record.id
            assert same(record.values[0], series["first"]), record.id
            assert same(record.values[-1], series["last"]), record.id
            assert record.meta["source"] == name.replace("20181014", "*")
            assert record.meta.get("label") == series.get("label"), record.id


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("decimal_comma_smard_load.csv", "2017-01-01", "2023-12-31"),
        ("long_stocks.csv", "2000-01-01", "2010-03-01"),
        ("wide_midc_20181014.txt", "2018-10-14T00:00", "2018-10-14T23:59"),
        ("title_rows_footer_pvgis.csv", "2016-01-01T00:10", "2016-01-01T13:10"),
        ("abs_cpi_640101.xlsx", "1948-09-01", "2020-09-01"),
        ("m1_yearly_dataset.tsf", "1972-01-01", "1999-01-01"),
        ("long_commodities.parquet", "1960-01-01", "2023-03-01"),
    ],
)
def test_times(data, name, first, last):
    times = next(read(data / "formats" / name)).times
    assert (times[0], times[-1]) == (np.datetime64(first), np.datetime64(last))


def test_archive_folders(data):
    for folder in (data / "ucr").glob("*/"):
        records = list(read(folder))
        files = [path.read_text("utf-8").lower().split("@data")[-1] for path in folder.iterdir()]
        assert len(records) == sum(len(text.strip().splitlines()) for text in files), folder
        assert 1 < len({record.meta["label"] for record in records}) < 15, folder
        assert not any(np.isnan(record.values[-1]).all() for record in records), folder


@pytest.mark.parametrize(
    ("name", "count", "id", "start"),
    [
        ("dna_ecoli_536_genome.fasta", 1, "gi|110640213|ref|NC_008253.1|", "AGCTTTTCAT"),
        ("proteins_uniprot_20k.fasta", 20_000, "tr|W0FSK4|W0FSK4_9FLAV", "MNNQRKK"),
        ("events_sepsis.csv", 1050, "events_sepsis/A", ["ER Registration", "Leucocytes", "CRP"]),
        ("events_traffic_fines.csv", 10_000, "events_traffic_fines/A1", ["Create Fine", "Send Fine"]),
        ("words_american_english.txt", 104_334, "words_american_english/0", "A"),
    ],
)
def test_symbols(data, name, count, id, start):
    records = list(read(data / "symbolic" / name))
    assert (len(records), records[0].id, records[0].values[: len(start)]) == (count, id, start)


MISREAD_SUFFIXES = (".csv", ".txt", ".json", ".lvm", ".dat")
# The files that are refused, each with the way on that gives its series.
WAYS_ON = {
    "units_cycles_no_header.txt": {"id": 0, "time": 1},
    "watch_ecg_decimal_comma.csv": {"decimal": ","},
    "grafana_scaled_units.csv": {"unit": ["MiB"]},
    "event_numbers_per_line.txt": {"layout": "events"},
}


def test_tables_that_invite_a_wrong_reading(data):
    for name, expected in json.loads((data / "misread/expected.json").read_text("utf-8")).items():
        if not name.endswith(MISREAD_SUFFIXES):
            continue
        path, options = data / "misread" / name, WAYS_ON.get(name, {})
        if options:
            with pytest.raises(InputError) as refusal:
                list(read(path))
            assert options in refusal.value.hints, name
        records = list(read(path, **options, **({"layout": "channels"} if expected["channels"] > 1 else {})))
        lengths = np.broadcast_to(expected["length"], expected["sequences"]).tolist()
        assert [len(record.values) for record in records] == lengths, name
        values, times, start = records[0].values, records[0].times, expected["first_time"]
        assert list((values[:, 0] if expected["channels"] > 1 else values)[:3]) == expected["first_values"], name
        if isinstance(start, str):
            assert isinstance(times, np.ndarray), name  # with no zone
            assert str(times[0]).replace(" ", "T").startswith(start), name
        else:
            assert (None if times is None else times[0]) == start, name
        if "ids" in expected and len(records) > 1:
            assert [record.id.partition("/")[2] for record in records] == expected["ids"], name


def test_the_files_of_a_plant_need_no_option(data):
    lengths = {path.stem: [len(record.values) for record in read(path)] for path in (data / "plant").glob("*.csv")}
    assert lengths["overlapping_export"] == [1440]
    assert len(lengths["historian"]) == 3
