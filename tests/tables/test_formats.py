"""Each format gives the table that a clean CSV gives, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from helpers import offered, patients
from numpy.testing import assert_array_equal
from openpyxl.utils.datetime import CALENDAR_MAC_1904, to_excel
from rdata.conversion import convert_python_to_r_data
from rdata.conversion.to_r import build_r_list, build_r_object
from rdata.parser import RObjectType

from survlab import SurvlabError, limits
from survlab.data.user.source import FileSource, Selection
from survlab.tables.dates import read_dates
from survlab.tables.join import joined
from survlab.tables.numbers import read_numbers
from survlab.tables.read import Reader
from survlab.tables.table import Table

pytestmark = pytest.mark.filterwarnings("error")

OUTCOME = {"time": "days", "event": "died"}
CLEAN = patients(60).rename(columns={"âge": "age", "platelets": "count"})
CLEAN["stage"] = CLEAN.stage.replace("précoce", "early")
EXPECTED = Selection(**OUTCOME).cohort(CLEAN).fingerprint
CSV = CLEAN.to_csv(index=False).encode()


def read(path, **settings):
    return Reader(**settings).read(path, ["days", "died"])


def load(path, **settings):
    return FileSource(path=path, **{**OUTCOME, **settings}).load()


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def cells(table, name):
    return table.columns[table.find(name)].to_pylist()


def numbers(table, name):
    return read_numbers(table, [table.find(name)])[0]


def levels(table, name):
    return list(table.columns.frame[name].cat.categories)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


# Encodings


@pytest.mark.parametrize("words", [["≤2cm", ">2cm"], ["≥65", "<65"], ["µg", "±"], ["Ⅱ", "é"]])
@pytest.mark.parametrize("encoding", [None, "cp1251"])
def test_valid_utf8_is_utf8(tmp_path, words, encoding):
    path = saved(tmp_path / "c.csv", CLEAN.assign(size=words * 30).to_csv())
    assert cells(read(path, encoding=encoding), "size") == words * 30


@pytest.mark.parametrize(
    ("written", "given", "word"),
    [
        ("cp1252", None, "€ café"),
        ("utf-32", None, "≤2cm"),
        ("utf-16", "cp1251", "≤2cm"),
        ("utf-16-le", "utf-16-le", "ранняя"),
        ("latin-1", "ISO-8859-1", "café"),
        ("cp932", "cp932", "男性"),
    ],
)
def test_other_encodings(tmp_path, written, given, word):
    path = saved(tmp_path / "c.csv", f"days,died,x\n1,1,{word}\n".encode(written))
    assert cells(read(path, encoding=given), "x") == [word]


@pytest.mark.parametrize("given", [None, "utf-8", "ascii"])
def test_a_wrong_encoding_offers_those_that_work(tmp_path, given, caplog):
    path = saved(tmp_path / "c.csv", "days,died,x\n1,1,女性、\n".encode("cp932"))
    with pytest.raises(SurvlabError, match=r"c\.csv is not in") as error:
        read(path, encoding=given)
    names = [offer.removeprefix("data.encoding=") for (offer,) in offered(error.value)]
    assert ["女性、"] in [cells(read(path, encoding=name), "x") for name in names]
    assert not caplog.records
    with pytest.raises(SurvlabError, match="klingon is not an encoding"):
        read(path, encoding="klingon")


@pytest.mark.parametrize(
    "content", [np.random.default_rng(0).bytes(3000), CLEAN.to_parquet(), zipped({"a": CSV})]
)
@pytest.mark.parametrize("encoding", [None, "cp1251"])
def test_a_binary_file_is_not_a_table(tmp_path, content, encoding):
    with pytest.raises(SurvlabError, match=r"c\.bin is not a table") as error:
        read(saved(tmp_path / "c.bin", content), encoding=encoding)
    assert "encoding" not in str(error.value)


# Text and archives

SPACED = CLEAN.to_csv(sep=" ", na_rep="NA", quoting=2, index_label=False)
TEXTS = {
    "c.csv.xz": lzma.compress(CSV),
    "c.csv.bz2": bz2.compress(CSV),
    "c.zip": zipped({"x/c.CSV": CSV, "__MACOSX/x/._c.CSV": "?", "README.txt": "Hi", "a.pdf": ""}),
    "parquet.zip": zipped({"c.parquet": CLEAN.to_parquet()}),
    "write_table.txt": SPACED,
    "write_table_comma.txt": CLEAN.to_csv(sep=" ", na_rep="NA", decimal=",", index=False),
    "aligned.dat": CLEAN.to_string(index=False),
    "aligned_row_names.dat": CLEAN.to_string(),
    "aligned_gaps.dat": CLEAN.to_string(index=False, na_rep=""),
    "aligned_title.dat": "A cohort\r\n\r\n"
    + CLEAN.to_string(index=False).replace("\n", "\n----- -----\n", 1).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_and_archives(tmp_path, name):
    assert load(saved(tmp_path / name, TEXTS[name])).fingerprint == EXPECTED


def test_spaces_within_a_cell(tmp_path):
    path = saved(tmp_path / "r.txt", '"days" "died" "x"\n"1" 5 1 "a \\"b\\", c"\n"2" 6 0 ""\n')
    assert cells(read(path), "x") == ['a "b", c', None]
    saved(path, "days  died  tumour site\n   5     1  left lung\n  16     0  liver\n")
    assert cells(read(path), "tumour site") == ["left lung", "liver"]
    # The word too many in each row must not be taken for R's row names.
    saved(path, "days  died  x\n   5     1  stage I\n  16     0  stage II\n")
    with pytest.raises(SurvlabError, match="row 2 has 4 cells"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.data", CLEAN.to_csv(index=False, header=False), r"c\.data has no header"),
        ("c.dat", CLEAN.to_string(index=False, header=False), r"c\.dat has no header"),
        ("c.txt", "days died x\n1 1 2\n2 0\n", "row 3 has 2 cells"),
        ("c.txt", "time status\n1 1\n2 0\n", "Valid: status, time"),
        ("c.csv", "Time in days,Patient died\n1,1\n", "Valid: Patient died, Time in days"),
        ("c.csv", b"\xef\xbb\xbf", "is empty"),
        ("c.zip", zipped({"a.csv": CSV, "b.csv": CSV}), r"holds 2 files \(a.csv, b.csv\)"),
        ("c.zip", zipped({}), "holds no table"),
        *[
            (f"c.{suffix}", CSV, "Cannot read")
            for suffix in ["zip", "dta", "sav", "por", "sas7bdat", "xpt", "rds"]
        ],
    ],
    ids=lambda value: value if len(value) < 40 and isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_the_cause(tmp_path, name, content, message):
    with pytest.raises(SurvlabError, match=message):
        load(saved(tmp_path / name, content))


def test_the_libraries_of_other_formats_are_imported_on_demand():
    code = "import sys, survlab.tables.join; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"bs4", "pyreadstat", "rdata", "xlrd"} & set(modules)


# Stata, SPSS, SAS and R

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "por": pyreadstat.write_por,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, for_r(frame)),
    "RData": lambda frame, path: rdata.write_rda(path, {"cohort": for_r(frame), "seed": 1}),
}


def for_r(frame):
    texts = frame.select_dtypes(exclude=["number", "category"]).columns
    return frame.astype(dict.fromkeys(texts, "string[python]"))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_statistics_package(tmp_path, suffix, monkeypatch):
    WRITERS[suffix](CLEAN, path := tmp_path / f"c.{suffix}")
    cohort, clean = load(path), Selection(**OUTCOME).cohort(CLEAN)
    pd.testing.assert_frame_equal(cohort.features.rename(columns=str.lower), clean.features)
    assert_array_equal([cohort.time, cohort.event], [CLEAN.days, CLEAN.died])
    table = read(saved(tmp_path / "c.zip", zipped({path.name: path.read_bytes()})))
    (days,) = read_dates(table, [table.find("entered")], None)
    assert_array_equal(pd.to_datetime(days, unit="D"), CLEAN.entered)
    monkeypatch.setattr(limits, "ROWS", 59)
    with pytest.raises(SurvlabError, match="more than 59 rows"):
        read(path)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_gives_a_table_or_a_message(tmp_path, suffix):
    WRITERS[suffix](CLEAN[:8], path := tmp_path / f"c.{suffix}")
    whole = path.read_bytes()
    for end in np.linspace(1, len(whole) - 1, 12).astype(int):
        try:
            assert len(read(saved(path, whole[:end]))) <= 8
        except SurvlabError as error:
            assert str(path) in str(error)  # noqa: PT017


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    frame = CLEAN.assign(
        arm=[1, 2, 3] * 20,
        site=[1, 2, 7] * 20,
        pain=[1, 2, 3, 4, 5, 7] * 10,
        age=CLEAN.age.round().clip(upper=70),
    )
    labels = {
        "died": {0: "alive", 1: "dead"},
        "arm": {3: "high", 1: "placebo", 2: "low", 4: "unused"},
        "site": {1: "lung", 2: "liver"},
        "pain": {1: "none", 5: "severe"},
        "age": {70: "70 or older"},
    }
    WRITERS[suffix](frame, path := tmp_path / f"c.{suffix}", variable_value_labels=labels)
    table = read(path)
    assert levels(table, "arm") == ["placebo", "low", "high"]
    assert levels(table, "site") == ["lung", "liver", "7"]
    assert levels(read(path, missing=["7"]), "site") == ["lung", "liver"]
    assert_array_equal([numbers(table, "pain"), numbers(table, "age")], [frame.pain, frame.age])
    for event_value in [(), "dead", 1]:
        assert_array_equal(load(path, event_value=event_value).event, CLEAN.died)


def test_the_labels_and_not_the_codes_say_who_died(tmp_path):
    labels = {"died": {0: "Dead", 1: "Alive"}}
    frame = CLEAN.assign(died=1 - CLEAN.died)
    pyreadstat.write_sav(frame, path := tmp_path / "c.sav", variable_value_labels=labels)
    assert load(path).fingerprint == EXPECTED
    pyreadstat.write_sav(frame, path, variable_value_labels={"died": {1: "Alive"}})
    with pytest.raises(SurvlabError, match="event_value"):
        load(path)


def test_sas_labels_come_from_a_catalog_beside_the_table(tmp_path, monkeypatch):
    frame, path = pd.DataFrame({"sex": [2, 1]}), tmp_path / "c.sas7bdat"
    pyreadstat.write_sas7bdat(frame, path, variable_format={"sex": "SEXF8."})
    # No library writes catalogs.
    catalog = pyreadstat.metadata_container(value_labels={"SEXF": {1.0: "male", 2.0: "female"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path: (None, catalog))
    assert cells(read(path), "sex") == [2, 1]
    (tmp_path / "formats.sas7bcat").touch()
    assert cells(read(path), "sex") == ["female", "male"]


@pytest.mark.parametrize("code", [99, -1, 998])
def test_a_labelled_gap_code_among_numbers_is_never_taken_for_a_number(tmp_path, code):
    frame = CLEAN.assign(age=CLEAN.age.mask(CLEAN.index < 3, code))
    labels = {"age": {code: "refused"}}
    pyreadstat.write_sav(frame, path := tmp_path / "c.sav", variable_value_labels=labels)
    with pytest.raises(SurvlabError, match=r"(?s)'age'.*'refused'.*data\.missing"):
        load(path)
    for missing in ("refused", code):
        assert_array_equal(
            load(path, missing=missing).features.age, CLEAN.age.mask(CLEAN.index < 3)
        )


def test_values_declared_missing_are_gaps(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 99, 2], "sex": [1, 2, 9]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "c.sav",
        missing_ranges={"x": [{"lo": 90, "hi": 99}], "sex": [9]},
        variable_value_labels={"sex": {1: "male", 2: "female", 9: "not asked"}},
    )
    pyreadstat.write_dta(
        pd.DataFrame({"x": [1.5, "a", 2.0], "sex": [1, 2, "b"]}),
        tmp_path / "c.dta",
        missing_user_values={"x": ["a"], "sex": ["b"]},
        variable_value_labels={"sex": {1: "male", 2: "female", "b": "not asked"}},
    )
    for table in map(read, tmp_path.iterdir()):
        assert_array_equal(numbers(table, "x"), [1.5, np.nan, 2])
        assert cells(table, "sex") == ["male", "female", None]


def test_statas_floats_and_its_many_formats_of_dates(tmp_path):
    pd.DataFrame({"x": np.float32([5.39])}).to_stata(path := tmp_path / "c.dta")
    assert cells(read(path), "x") == [5.39]
    frame = pd.DataFrame({"day": [21915.0]})
    pyreadstat.write_dta(frame, path, variable_format={"day": "%tdDD/NN/CCYY"})
    assert cells(read(path), "day") == [pd.Timestamp("2020-01-01")]


def with_class(values, **attributes):
    """An R vector of doubles with attributes, which rdata's own writers do not make."""
    pairs = [(name, convert_python_to_r_data(value).object) for name, value in attributes.items()]
    return build_r_object(
        RObjectType.REAL,
        value=np.array(values, float),
        is_object=True,
        attributes=build_r_list([(symbol(name.rstrip("_")), value) for name, value in pairs]),
    )


def symbol(name):
    return build_r_object(RObjectType.SYM, value=convert_python_to_r_data(name).object.value[0])


def test_rs_factors_dates_and_gaps(tmp_path):
    frame = pd.DataFrame(
        {
            "day": 0.0,
            "moment": 0.0,
            "arm": pd.Categorical(["drug", None], ["placebo", "drug"]),
            "count": pd.array([None, 3], "Int32"),
            "flag": pd.array([True, None], "boolean"),
            "word": pd.array([None, "≤2cm"], "string[python]"),
        },
        index=pd.Index(["P1", "P2"], dtype=object),
    )
    content = convert_python_to_r_data(frame)
    content.object.value[:2] = [
        with_class([18262, np.nan], class_="Date"),
        with_class([np.nan, 86400 * 18262], class_=np.array(["POSIXct", "POSIXt"])),
    ]
    rdata.unparser.unparse_file(path := tmp_path / "c.rds", content, file_type="rds")
    table, day = read(path), pd.Timestamp("2020-01-01")
    assert [column.to_pylist() for column in table.columns] == [
        *[["P1", "P2"], [day, None], [None, day]],
        *[["drug", None], [None, 3], [True, None], [None, "≤2cm"]],
    ]
    assert levels(table, "arm") == ["placebo", "drug"]


def test_an_r_file_must_hold_one_table(tmp_path):
    rdata.write_rda(path := tmp_path / "c.rda", {"a": for_r(CLEAN), "b": for_r(CLEAN)})
    with pytest.raises(SurvlabError, match=r"holds 2 tables \(a, b\)"):
        read(path)
    rdata.write_rds(path := tmp_path / "c.rds", np.arange(3.0))
    with pytest.raises(SurvlabError, match="holds no data frame"):
        read(path)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("c.zip", lambda content: zipped({"c.csv": content})),
        ("c.xz", lzma.compress),
        ("c.rds", gzip.compress),
    ],
)
def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(limits, "FILE_BYTES", 10**5)
    with pytest.raises(SurvlabError, match="more than 100,000 bytes when unpacked"):
        read(saved(tmp_path / name, pack(b"0" * 10**6)))


# Workbooks


def sheet_of(rows, merged=()):
    book = openpyxl.Workbook()
    book.create_sheet("Notes", 0)
    sheet = book["Sheet"]
    for row in rows:
        sheet.append([None, *row])
    for span in merged:
        sheet.merge_cells(span)
    return book, sheet


def test_a_merged_cell_fills_its_range(tmp_path):
    rows = [["Our cohort"], ["id", "Outcome", None, "x"], [None, "days", "died"]]
    rows += [["A", 5, 1, 2], [None, 6, None, 3], ["B", 7, 0, 4], [None, 8, 0, 5]]
    book, sheet = sheet_of(rows, ["B1:E1", "B2:B3", "C2:D2", "E2:E3", "B4:B5", "D4:D5"])
    book.save(path := tmp_path / "c.xlsx")
    table = read(path)
    assert table.names == ["id", "days", "died", "x"]
    assert (cells(table, "id"), cells(table, "died")) == (["A", "A", "B", None], [1, 1, 0, 0])
    assert Reader().read(path, ["id", "x"]).names == table.names
    sheet["B8"] = "From the registry"
    sheet.merge_cells("B8:E8")
    book.save(path)
    with pytest.raises(SurvlabError, match="row 8 is a note"):
        read(path)


@pytest.mark.parametrize("epoch", [CALENDAR_MAC_1904, openpyxl.Workbook().epoch])
def test_serial_numbers_beside_dates_count_from_the_workbooks_first_day(tmp_path, epoch):
    start, end = pd.Timestamp("2020-01-01"), pd.Timestamp("2020-01-31")
    rows = [[start, to_excel(end, epoch), 1], [to_excel(start, epoch), to_excel(end, epoch), 0]]
    book, _ = sheet_of([["entered", "left", "died"], *rows])
    book.epoch = epoch
    book.save(path := tmp_path / "c.xlsx")
    assert_array_equal(load(path, time=None, start="entered", end="left").time, [30, 30])


def test_hidden_rows_are_included_and_counted(tmp_path):
    book, sheet = sheet_of([["A title"], ["days", "died"], [1, 1], [2, 0], [], [3, 1]])
    book["Notes"].row_dimensions[6].hidden = True
    book.save(path := tmp_path / "c.xlsx")
    assert read(path).notes == ()
    for row in (1, 3, 4, 5):
        sheet.row_dimensions[row].hidden = True
    book.save(path)
    assert cells(read(path), "days") == [1, 2, 3]
    assert read(path).notes == ("Rows that are hidden in the sheet, but included: 2 of 3.",)


def test_merged_and_hidden_cells_of_an_opendocument_sheet(tmp_path):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string"{more}><text:p>{text}</text:p></table:table-cell>'  # noqa: E501

    spaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"'
        for prefix in ("office", "table", "text")
    )
    spanning = cell("A", ' table:number-rows-spanned="2"')
    content = f"""<office:document-content {spaces}><office:body><office:spreadsheet>
        <table:table table:name="Data">
        <table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>
        <table:table-row>{cell("days")}{cell("died")}{cell("id")}</table:table-row>
        <table:table-row>{cell(1, ' table:number-columns-repeated="2"')}{spanning}</table:table-row>
        <table:table-row table:visibility="filter">{cell(2)}{cell(0)}</table:table-row>
        </table:table></office:spreadsheet></office:body></office:document-content>"""
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": content,
    }
    table = read(saved(tmp_path / "c.ods", zipped(members)))
    assert cells(table, "id") == ["A", "A"]
    assert "1 of 2" in table.notes[0]


# A second table

FIRST = pd.DataFrame({"id": ["P3", "P1", "P1", "P9", None], "days": [1, 2, 3, 4, 5]})
SECOND = {
    "by name": "a,ID,b\n1.5,p1,10\n2.5,P2,20\n3.5, P3 ,\n",
    "another name": "a,sample,b\n1.5,P1,10\n2.5,P2,20\n3.5,P3,NA\n",
    "no name": "a b\nP1 1.5 10\nP2 2.5 20\nP3 3.5 NA\n",
    "decimal commas": "id;a;b\nP1;1,5;10\nP2;2,5;20\nP3;3,5;\n",
    "turned": "ID\tP1\tP2\tP3\na\t1.5\t2.5\t3.5\nb\t10\t20\tNA\n",
    "turned by R": "P1\tP2\tP3\na\t1.5\t2.5\t3.5\nb\t10\t20\tNA\n",
    "index": pd.DataFrame({"a": [1.5, 2.5, 3.5], "b": [10, 20, None]}, ["P1", "P2", "P3"]),
}
SECOND["turned index"] = SECOND["index"].T


def join(tmp_path, second, first=FIRST):
    other = saved(tmp_path / "second.txt", second) if isinstance(second, str) else second
    return joined(Table.of_frame(first), other, "id", Reader(sheet="of the first"))


@pytest.mark.parametrize("way", SECOND)
def test_a_second_table_is_joined_by_id(tmp_path, way):
    table = join(tmp_path, SECOND[way])
    assert table.names == ["id", "days", "a", "b"]
    assert list(table.rows) == cells(table, "days") == [1, 2, 3]
    assert_array_equal(read_numbers(table, [2, 3]), [[3.5, 1.5, 1.5], [np.nan, 10, 10]])
    assert table.notes[-2:] == (
        "Rows left out for no match in the joined table: 2 of 5.",
        "Ids of the joined table that match no row: 1 of 3.",
    )


def test_a_turned_table_may_have_words_and_repeated_names(tmp_path):
    table = join(tmp_path, "gene,P1,P3\nTP53,1,2\nKRAS,wild,mutant\nTP53,3,4\n")
    assert table.names[2:] == ["TP53", "KRAS", "TP53 (2)"]
    assert cells(table, "KRAS") == ["mutant", "wild", "wild"]
    assert_array_equal(numbers(table, "TP53 (2)"), [4, 3, 3])


def test_numeric_ids_are_not_confused_with_other_numbers(tmp_path):
    first = pd.DataFrame({"id": [1.0, 2.0, 3.0]})
    assert cells(join(tmp_path, "stage,no\n1,3\n1,2\n2,1\n", first), "stage") == [2, 1, 1]
    genes = "id,3,2,1\n" + "".join(f"{gene},7,8,9\n" for gene in range(1, 30))
    assert cells(join(tmp_path, genes, first), "1") == [9, 8, 7]
    with pytest.raises(SurvlabError, match=r"could hold the ids \(one with no name, no\)"):
        join(tmp_path, ",no,x\n1,3,.5\n2,2,.6\n3,1,.7\n", first)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,a\nQ1,1\nQ2,2\n", r"none of the ids of column 'id' \(p3, p1, p9\).*\(q1, q2\)"),
        ("id,a\nP1,1\nP1,2\n", r"more than one row for 1 of the ids \(p1\)"),
        ("gene,P1,P1,P3\na,1,2,3\n", "more than one column"),
        ("id,Days\nP1,1\n", r"that the first table has too \(Days\)"),
        ("P9,1\nP1,2\nP3,3\n", "has no header"),
        ("P9,P1,P3\n1,2,3\n", "needs a first column"),
    ],
)
def test_a_second_table_that_does_not_fit_gets_a_message(tmp_path, second, message):
    with pytest.raises(SurvlabError, match=message):
        join(tmp_path, second)


def test_genes_in_rows_as_the_main_file_suggest_a_join(tmp_path):
    genes = pd.DataFrame(np.ones((5, 60)), list("ABCDE"), CLEAN.patient).rename_axis("ID")
    with pytest.raises(SurvlabError, match=r"ID, P0000, P0001, P0002, \.\.\. If .*data\.join"):
        load(saved(tmp_path / "genes.csv", genes.to_csv()))
