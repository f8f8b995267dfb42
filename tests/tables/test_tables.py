"""Files as people save them give the clean file's cohort, or a message that names the cause."""

import gzip
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import offered, patients
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from survlab import SurvlabError, limits
from survlab.data.description import summary
from survlab.data.user.source import FileSource, Selection

CLEAN = patients(60)
OUTCOME = {"time": "days", "event": "died"}
EXPECTED = Selection(**OUTCOME).cohort(CLEAN)


def text(frame=CLEAN, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def load(tmp_path, content, name="cohort.csv", **settings):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return FileSource(path=path, **{**OUTCOME, **settings}).load()


def of(frame, **settings):
    return Selection(**{**OUTCOME, **settings}).cohort(frame)


def with_cell(column, value, row=4):
    frame = CLEAN.astype({column: object})
    frame.loc[row, column] = value
    return frame


def grouped(mark):
    return CLEAN.assign(platelets=[f"{n:,}".replace(",", mark) for n in CLEAN.platelets])


SAVED = {
    "plain": text(),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "tabs": text(sep="\t"),
    "bars": text(sep="|"),
    "quoted decimal commas": text(decimal=",", quoting=1),
    "windows": text().replace("\n", "\r\n").encode("cp1252"),
    "old mac": text().replace("\n", "\r"),
    "byte-order mark": text().encode("utf-8-sig"),
    "unicode text": text(sep="\t").encode("utf-16"),
    "titles": "Cohort, 2024\n\nExported by;someone\n" + text(),
    "separator line": "sep=;\n" + text(sep=";"),
    "empty rows": text().replace("\nP0003", "\n\n,,,,,,,\n  \nP0003") + "\n\n,,,,,,,\n",
    "spaces": text().replace(",", " , "),
    "capitals": text().upper(),
    "one other case": text().replace(",late", ",Late.", 1),
    "separate accents": text().replace("é", "e\u0301", 3),
    "trailing separator": text().replace("\n", ",\n"),
    "R's row names": CLEAN.to_csv(sep="\t", index_label=False),
    "data rows end in a separator": text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "dates as eight digits": text(date_format="%Y%m%d"),
    "thousands points among quoted commas": text(grouped("."), decimal=",", quoting=1),
    "row names": CLEAN.to_csv(),
    "columns reversed": text(CLEAN.iloc[:, ::-1]),
    "thousands commas": text(grouped(",")),
    "thousands points": text(grouped("."), sep=";", decimal=","),
    "thousands spaces": text(grouped("\xa0"), sep=";", decimal=","),
    **{
        f"gap {gap}": text(na_rep=gap) for gap in ["NA", "n/a", ".", "-", "#N/A", "NULL", "Unknown"]
    },
    **{
        f"event {yes}": text(CLEAN.assign(died=np.where(CLEAN.died, yes, no)))
        for yes, no in [("TRUE", "FALSE"), ("Yes", "no"), ("Dead", "Alive"), ("1.0", "0.0")]
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_a_text_file_as_people_save_it(tmp_path, way):
    assert load(tmp_path, SAVED[way]).fingerprint == EXPECTED.fingerprint


def test_other_formats_and_names(tmp_path):
    assert (
        load(tmp_path, gzip.compress(text().encode()), "c.csv.gz").fingerprint
        == EXPECTED.fingerprint
    )
    assert load(tmp_path, CLEAN.to_parquet(), "c.PARQUET").fingerprint == EXPECTED.fingerprint
    cyrillic = text().replace("âge", "возраст").replace("précoce", "ранняя").encode("cp1251")
    assert "возраст" in load(tmp_path, cyrillic, "é (2).csv", encoding="cp1251").features


def workbook(path, sheets):
    with pd.ExcelWriter(path) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=3, startcol=1)
            writer.sheets[name]["B1"] = "A title"
    return path


@pytest.mark.parametrize("cells", [CLEAN, CLEAN.astype(str), CLEAN.astype(object).fillna("NA")])
def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path, cells):
    path = workbook(tmp_path / "c.xlsx", {"Notes": pd.DataFrame({"see": ["days"]}), "Data": cells})
    assert FileSource(path=path, **OUTCOME).load().fingerprint == EXPECTED.fingerprint


def test_two_sheets_with_the_columns_need_a_choice(tmp_path):
    path = workbook(tmp_path / "c.xlsx", {"2023": CLEAN[:30], "2024": with_cell("days", -1)})
    with pytest.raises(SurvlabError, match="on several sheets") as error:
        FileSource(path=path, **OUTCOME).load()
    assert offered(error.value) == [["data.sheet=2023"], ["data.sheet=2024"]]
    assert len(FileSource(path=path, sheet=2023, **OUTCOME).load()) == 30
    with pytest.raises(SurvlabError, match=r"negative.* in row 9\."):  # as the sheet numbers it
        FileSource(path=path, sheet="2024", **OUTCOME).load()


def test_the_summary_says_what_was_understood():
    shown = summary(of(CLEAN.assign(notes=[f"seen by {k}" for k in range(60)]), drop="platelets"))
    for line in [
        rf"60 rows of 60 patients \('patient'\), {CLEAN.died.sum()} events",
        rf"longest {CLEAN.days.max()}",
        rf"marker +number from .*, {CLEAN.marker.isna().sum()} missing",
        "stage +category of 3 levels",  # "none" is a level, not a gap
        "patient +left out: identifier",
        "notes +left out: free text",
        "entered +left out: date",
        "platelets +left out: in data.drop",
    ]:
        assert re.search(line, shown), line


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            text(CLEAN.assign(died=CLEAN.died + 1)),
            r"'died' has '1' \(\d+ rows: .*'2' .*\n.*data.event_value",
        ),
        (text(with_cell("died", 2)), r"'2' \(row 6\).*\n.*data.event_value"),
        (
            text(with_cell("marker", "pending")),
            r"'marker' .*'pending'.* row 6.*data.categorical.*\n.*data.missing",
        ),
        (text(with_cell("marker", "inf")), r"'marker' has an infinite value in row 6"),
        ("Title\n\n" + text(with_cell("days", -3)), r"'days' has a negative.* row 8"),
        (text(CLEAN.assign(marker=CLEAN["âge"].astype(str) + " mg")), r"numbers with units"),
        (
            text(grouped(".")[["platelets", "days", "died"]], sep=";"),
            r"thousands.*\n.*data.decimal",
        ),
        (text().replace("days", "dayz"), r"Unknown column 'days'. Did you mean dayz\?"),
        (text().replace("marker", "stage"), r"2 columns are named 'stage'"),
        (text() + "Total,1,2,3,,,4,5\n", r"row 62 is a 'Total' row"),
        (text() + "Source: registry\n", r"row 62 has 1 cells"),
        (text(CLEAN.iloc[:, ::-1]).replace("P0050", '"P0050'), r"quotation mark"),
        (text(CLEAN.assign(codes=["1", "1,2", "2"] * 20)), "'codes' has a comma"),
        (text(CLEAN.assign(gene=["AA", "Aa", "aa"] * 20)), "letter case does not count"),
        (text() + "Source: the registry,,,,,,,\n", "row 62 is a note"),
        (text(CLEAN[:0]), "no rows"),
        ("", "is empty"),
        (bytes(range(256)), "is not a table"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) and len(value) < 90 else "",
)
def test_what_is_unclear_or_wrong_gets_a_message(tmp_path, content, message):
    with pytest.raises(SurvlabError, match=message):
        load(tmp_path, content)


def test_settings_settle_what_is_unclear(tmp_path):
    assert of(CLEAN.assign(died=CLEAN.died + 1), event_value=2).fingerprint == EXPECTED.fingerprint
    gaps = of(with_cell("marker", None)).fingerprint
    assert of(with_cell("marker", "Pending"), missing="pending").fingerprint == gaps
    assert of(with_cell("marker", -999), missing=[-999]).fingerprint == gaps
    staged = CLEAN.assign(stage=["1", "2", "3", "3a"] * 15)
    assert list(of(staged, categorical="stage").features.stage.cat.categories) == [
        "1",
        "2",
        "3",
        "3a",
    ]
    points = text(grouped(".")[["platelets", "days", "died"]], sep=";")
    assert_array_equal(load(tmp_path, points, decimal=",").features.platelets, CLEAN.platelets)


@pytest.mark.parametrize("name", ["censored", "Alive", "OSCNSR", "relapse_free", "survival"])
def test_a_flag_whose_name_could_mean_either_is_not_guessed(name):
    frame = CLEAN.assign(died=1 - CLEAN.died).rename(columns={"died": name})
    with pytest.raises(SurvlabError, match="event_value"):
        of(frame, event=name)
    assert of(frame, event=name, event_value=0).fingerprint == EXPECTED.fingerprint


def test_only_a_choice_among_kinds_of_event_is_cause_specific():
    kinds = CLEAN.assign(died=CLEAN.died * (1 + CLEAN.index % 2))
    assert of(kinds, event_value=2).origin.cause == "died=2"
    assert_array_equal(of(kinds, event_value=2).event, kinds.died == 2)
    assert of(kinds, event_value=[1, 2]).origin.cause is None


DATED = CLEAN.assign(left=CLEAN.entered + pd.to_timedelta(CLEAN.days, "D")).drop(columns="days")
DATES = {"time": None, "start": "entered", "end": "left"}


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d %b %Y",
        "%B %d, %Y",
        "%d%b%Y",
        "%d%b%Y:%H:%M:%S",
        "%Y%m%d",
        "%Y/%m/%d 00:00",
    ],
)
def test_dates_in_any_one_spelling(tmp_path, spelling):
    assert_allclose(load(tmp_path, text(DATED, date_format=spelling), **DATES).time, CLEAN.days)


def test_dates_that_read_both_ways_need_their_order():
    frame = pd.DataFrame({"entered": ["01/02/2020", "03/04/2020"], "left": "05/06/2020", "died": 1})
    with pytest.raises(SurvlabError, match=r"'entered' .* 2 rows: 1, 2\..*\n.*data.dates"):
        of(frame, **DATES)
    assert_array_equal(of(frame, **DATES, dates="dmy").time, [125, 63])

    assert of(frame.assign(left="05/07/2020"), **DATES, dates="mdy").time[0] == 126
    for left, message in [("soon", "not a date"), ("2019-01-01", "before")]:
        with pytest.raises(SurvlabError, match=message):
            of(frame.assign(left=["2021-01-01", left]), **DATES, dates="dmy")


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    frame = pd.DataFrame(
        {"entered": [pd.Timestamp("2020-01-02"), "25/01/2020"], "left": "2022-01-01", "died": 1}
    )
    with pytest.raises(SurvlabError, match="swapped day and month"):
        of(frame, **DATES)


def test_patients_are_found_in_a_named_index_and_in_repeated_long_numbers():
    twice = pd.concat([CLEAN.drop(columns="patient")] * 2)
    for frame in (twice.rename_axis("studyid"), twice.assign(k=1_000_000 + 977 * twice.index)):
        assert_array_equal(of(frame, repeated="separate").patient, twice.index)


def test_identifiers_are_not_features_and_keep_a_patient_together():
    frame = CLEAN.assign(
        patient=CLEAN.index // 2,
        MRN=CLEAN.platelets,
        IDS=CLEAN.index % 2,
        code=np.arange(60)[::-1],
        ID1=CLEAN.marker,
    )
    cohort = of(frame, repeated="separate")
    assert sorted(cohort.features) == ["ID1", "IDS", "marker", "platelets", "stage", "âge"]
    assert_array_equal(cohort.patient, CLEAN.index // 2)
    given = of(frame.assign(stage=CLEAN.stage.str[0]), id="stage", repeated="separate")
    assert_array_equal(given.patient, pd.factorize(CLEAN.stage)[0])
    chosen = of(frame, features=["CODE", "stage"], repeated="separate")
    assert list(chosen.features) == ["code", "stage"]
    with pytest.raises(SurvlabError, match="nearly a level for every row"):
        of(CLEAN, features="patient")


def test_input_past_a_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "days", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(SurvlabError, match="more than 50,000,000 cells"):
        FileSource(path=tmp_path / "far.xlsx", **OUTCOME).load()
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2 * 10**6)
    with pytest.raises(SurvlabError, match="bytes when unpacked"):
        FileSource(path=tmp_path / "big.xlsx", **OUTCOME).load()
    with pytest.raises(SurvlabError, match="more than 100,000 columns"):
        load(tmp_path, "days,died" + ",x" * 100_000 + "\n")
    with pytest.raises(SurvlabError, match="more than 1,000 levels"):
        of(patients(1001), categorical="patient")


CELLS = st.sampled_from(
    [
        "",
        " ",
        "0",
        "1",
        "2",
        "-1",
        "1,5",
        "1.234",
        "1e400",
        "NA",
        "yes",
        "é",
        '"',
        "\0",
        "2020-01-31",
        "1/2/20",
        "=1",
    ]
) | st.text(max_size=4)


@settings(max_examples=300)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=4), max_size=6),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.sampled_from([{}, {"time": None, "start": "x", "end": "days"}]),
)
def test_any_text_gives_a_cohort_or_a_message(tmp_path_factory, rows, separator, encoding, outcome):
    lines = [separator.join(row) for row in [["days", "died", "x"], ["3", "1", "2"], *rows]]
    check_outcome(tmp_path_factory, "\n".join(lines).encode(encoding, "replace"), "c.csv", outcome)


@settings(max_examples=150)
@given(
    st.sampled_from([".xlsx", ".parquet", ".csv.gz"]),
    st.floats(0, 1),
    st.binary(max_size=6),
    st.booleans(),
)
def test_any_damage_gives_a_cohort_or_a_message(
    tmp_path_factory, whole_files, suffix, where, patch, cut
):
    content = whole_files[suffix]
    at = int(where * len(content))
    damaged = content[:at] + patch + (b"" if cut else content[at + len(patch) :])
    check_outcome(tmp_path_factory, damaged, f"c{suffix}", {})


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    book = workbook(tmp_path_factory.mktemp("whole") / "c.xlsx", {"Data": CLEAN}).read_bytes()
    return {
        ".xlsx": book,
        ".parquet": CLEAN.to_parquet(),
        ".csv.gz": gzip.compress(text().encode()),
    }


def check_outcome(folders, content, name, outcome):
    try:
        cohort = load(folders.getbasetemp(), content, name, **outcome)
    except SurvlabError as error:
        message = str(error)
    else:
        assert (cohort.time > 0).all()
        message = summary(cohort).partition("\n")[0]
    assert len([line for line in message.splitlines() if not line.startswith("  ")]) == 1


def test_a_spreadsheets_serial_numbers_are_dates_and_ages_in_days_and_prices_are_not():
    spread = np.random.default_rng(0).permutation(len(CLEAN)) * 97
    frame = CLEAN.assign(
        seen=38_000 + spread, days_old=30_000 + spread, pay=35_000 + spread // 10 * 20
    )
    assert set(of(frame).features) - set(of(CLEAN).features) == {"days_old", "pay"}
    assert list(of(frame, features=["seen"]).features) == ["seen"]
