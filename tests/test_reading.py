import gzip
import io
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import covey

CLEAN = "town,size,rate\nZürich,1200,0.5\nBern,35,-12.25\nZürich,7,3.5\nChur,4000,1.75\n"
EXPECTED = pl.read_csv(io.StringIO(CLEAN))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return covey.read(tmp_path / name, **options)

    return read


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return stream.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "grouped points": EUROPEAN.replace("1200", "1.200").replace("4000", "4.000"),
    "grouped commas": CLEAN.replace("1200", '"1,200"').replace("4000", '"4,000"'),
    "grouped spaces": EUROPEAN.replace("1200", "1\u202f200"),
    "minus sign": CLEAN.replace("-", "−"),
    "brackets": CLEAN.replace("-12.25", "(12.25)"),
    "trailing minus": CLEAN.replace("-12.25", "12.25-"),
    "tabs": CLEAN.replace(",", "\t"),
    "runs of tabs": CLEAN.replace(",", "\t").replace("35\t", "35\t\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": " " + CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",35", ', "35"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Towns of 2024\n\n" + CLEAN,
    "padded title": "Towns;;\n;;\n" + EUROPEAN,
    "details": "Exported,2024-01-05\nRows,4\n\n" + CLEAN,
    "group names": "Place,Figures,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# from the register\n" + CLEAN + "# end\n",
    "fence": "```csv\n" + CLEAN + "```\n",
    "blank rows": CLEAN.replace("Bern", "\n  \n,,\nBern") + "\n\n",
    "blank columns": CLEAN.replace("\n", ",,\n"),
    "total": CLEAN + "Total,5242,\n",
    "sheet": workbook(a=[["Towns"], [], EXPECTED.columns, *EXPECTED.rows(), ["Total", 5242]]),
    "later sheet": workbook(notes=[["Read me"]], data=[EXPECTED.columns, *EXPECTED.rows()]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(read, spelling):
    assert_frame_equal(read(SPELLINGS[spelling]), EXPECTED)


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("1,2,3\n4,5,6\n7,8,9\n", ["x1", "x2", "x3"], 3),
        ("a,1.5\nb,2.5\na,3\n", ["x1", "x2"], 3),
        ("a,?\nb,2.5\na,3\nb,4\n", ["x1", "x2"], 4),
        ("y,n,y\nn,n,y\ny,y,n\nn,y,y\n", ["x1", "x2", "x3"], 4),
        ("a,b,c\nn,n,y\ny,y,n\nn,y,y\n", ["a", "b", "c"], 3),
        ("0,1\n0.5,2.5\n1.5,3.5\n", ["0", "1"], 2),
        ("land,2019,2020,2021\nA,5,9,7\nB,6,8,1\n", ["land", "2019", "2020", "2021"], 2),
        (",a,b\n0,x,y\n1,z,y\n", ["x1", "a", "b"], 2),
        ('"a" "b"\n"r 1" 1 2\n"r 2" 3 5\n', ["x1", "a", "b"], 2),
        ("a,a,a_2\n1,2,4\n", ["a", "a_3", "a_2"], 1),
        ("*,^a$\n1,x\n2.5,y\n", ["*", "^a$"], 2),
        ("town\nNew York\nLos Angeles\nParis\n", ["town"], 3),
        ("x\n1\n\n3\n\n", ["x"], 3),
        ("a,b\n", ["a", "b"], 0),
        ("a,b\n1,2\nNA,NA\n3,4\n", ["a", "b"], 3),
        ("id,a,b,c\nr1,,,\nr2,1,2,4\nr3,4,5,7\n", ["id", "a", "b", "c"], 3),
        ("r1,,,\nr2,1,2,4\nr3,4,5,7\n", ["x1", "x2", "x3", "x4"], 3),
        ("firm,sales\nShell,5\nBP,7\nTotal,4\n", ["firm", "sales"], 3),
        ('part,n\n5" nail,1\nbolt,2\n6" nail,3\n', ["part", "n"], 3),
    ],
)
def test_names_and_rows_are_found(read, content, columns, rows):
    frame = read(content)
    assert (frame.columns, frame.height) == (columns, rows)


def test_gaps_leave_numbers_numbers_and_namibia_a_country(read):
    frame = read("n,land,sex\n1,DE,male\nNA,NA,NA\nN/A,FR,female\n?,DE,?\nnull,US,None\n,US,\n")
    assert frame["n"].to_list() == [1, *[None] * 5]
    assert frame["land"][1] == "NA"
    assert frame["sex"].to_list() == ["male", None, "female", None, "None", None]


@pytest.mark.parametrize("save", [workbook, lambda a: "\n".join(f"{x},{y}" for x, y in a)])
def test_types_come_from_all_rows(read, save):
    frame = read(save(a=[("n", "code"), *[(2, 15)] * 5000, (1.5, "007")]))
    assert frame.row(-1) == (1.5, "007")
    assert frame.row(0) == (2.0, "15")


def test_a_late_accent_gap_or_word_is_seen(read):
    start = "x,town\n" + "0.25,Bern\n" * 120_000
    assert read((start + "NA,Zürich\n").encode("cp1252")).row(-1) == (None, "Zürich")
    with pytest.warns(UserWarning, match=r"'x' holds numbers, but row 120000 .* is 'oops'"):
        assert read(start + "oops,Bern\n")["x"][0] == "0.25"


def test_codes_gap_words_and_blank_rows_far_down_are_seen(read):
    start = "n,x\nNA,0.25\n" + "12,0.5\n3,NA\n" * 200
    assert read(start + "NA,NA\n,\n-5,1\n").tail(2).rows() == [(None, None), (-5, 1.0)]
    assert read(start + "007,1\n")["n"][-1] == "007"
    assert read(start + "+441234567890,1\n")["n"][-1] == "+441234567890"


def test_ids_keep_their_digits(read):
    long = "1234567890123456789012345"
    frame = read(f"a,b,c,d\n007,{long},9007199254740993,9999999999999999999\n12,5,NA,1\n")
    assert frame.row(0) == ("007", long, 9007199254740993, "9999999999999999999")


def test_workbook_cells_keep_their_precision_and_dates(read):
    rows = [["x", "day", "ok"], [1.23456789012e-12, date(2024, 2, 1), True], ["NA", None, False]]
    assert read(workbook(a=rows)).rows() == [
        (1.23456789012e-12, date(2024, 2, 1), True),
        (None, None, False),
    ]


def test_options_settle_what_the_file_cannot(read):
    assert read("a;b\n1.234;2\n17;5\n", decimal=",")["a"].to_list() == [1234, 17]
    assert read("a,b\n1,2\n", header=False).height == 2
    assert read("a:b\n1:2\n", separator=":").columns == ["a", "b"]
    assert read("a,b\nŁódź,2\n".encode("cp1250"), encoding="cp1250")["a"][0] == "Łódź"
    assert read("a,b\n-1,-1\nn/k,2\n3,3\n", missing_values={"a": [-1, "n/k"]}).rows() == [
        (None, -1),
        (None, 2),
        (3, 3),
    ]
    book = workbook(one=[["a"], [1]], two=[["b"], [2]])
    assert read(book, sheet="two").columns == read(book, sheet=1).columns == ["b"]
    with pytest.raises(ValueError, match="no sheet 'three'; it has 'one', 'two'"):
        read(book, sheet="three")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("a;b\n1.234;2\n17;5\n", "t.csv", "'1.234', which may have decimals or thousands"),
        ("x\n1,5\n2,25\n3,5\n", "t.csv", "one column with decimal commas"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "t.csv", "line 4 has 3 fields"),
        ('a,b\n1,x\n2,y\n3,"z\n4,w\n', "t.csv", "line 4 opens a quote"),
        (bytes(range(256)) * 4, "t.csv", "not text"),
        ('{"a": 1}\n{"a": 2,}\n', "t.jsonl", "line 2 is not JSON"),
        ("a,b\n1,2\n", "t.parquet", "cannot read .*t.parquet"),
        ("a,b\n1,2\n", "t.xlsx", "no readable workbook"),
        (gzip.compress(CLEAN.encode())[:-12], "t.csv.gz", "cannot read .*t.csv.gz"),
        ("@relation r\n@attribute a {x}\n@data\ny\n", "t.arff", "not valid ARFF.*line 4"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_arff_reads_as_in_weka(read):
    frame = read(
        "% note\n@RELATION my data\n@attribute n integer\n@attribute 'a b'{x, 'y, z'}\n"
        "@attribute grade {1,2}\n@attribute day date 'yyyy-MM-dd'\n@data\n"
        " 1.5 , 'y, z' , 2 , 2024-01-05\n{2 2, 3 '2024-01-06'}\n?,?,?,?\n",
        "t.arff",
    )
    assert frame.rows() == [
        (1.5, "y, z", "2", "2024-01-05"),
        (0.0, "x", "2", "2024-01-06"),
        (None, None, None, None),
    ]
    assert frame["grade"].dtype == pl.Enum(["1", "2"])


def test_metaneural_has_features_a_response_and_an_id(read):
    frame = read("0.5 2 1 1\n1.5 3 -999 2\n", "t.txt", format="metaneural")
    assert frame.to_dict(as_series=False) == {
        "x1": [0.5, 1.5],
        "x2": [2, 3],
        "response": [1, None],
        "id": [1, 2],
    }
    assert read("0.5 0 1\n1.5 0 2\n", "t.txt", format="metaneural")["response"].count() == 0


def test_json_with_the_nan_that_python_writes(read):
    assert read('{"a": 1}\n\n{"a": NaN, "b": "x"}\n').rows() == [(1, None), (None, "x")]


def test_npy(tmp_path):
    np.save(tmp_path / "t.npy", np.array([[1, 2], [3, np.nan]], dtype=">f4"))
    frame = covey.read(tmp_path / "t.npy")
    assert frame.rows() == [(1, 2), (3, None)]
    assert frame.schema == {"x1": pl.Float32, "x2": pl.Float32}


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("shape", [(2, 2), (65, 3), (40_001, 7), (300, 1100)])
def test_an_array_keeps_every_cell_in_its_place(tmp_path, shape, dtype):
    cells = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    np.save(tmp_path / "t.npy", cells)
    np.testing.assert_array_equal(covey.read(tmp_path / "t.npy").to_numpy(), cells, strict=True)


def test_parts_join_in_natural_order_and_agree_on_types(tmp_path):
    folder = tmp_path / "parts [1]"
    folder.mkdir()
    (folder / "p10.csv").write_text("b,a\n007,2.5\n")
    (folder / "p2.csv").write_text("a,b\n1,12\n")
    (folder / "_SUCCESS").touch()
    assert covey.read(folder).rows() == [(1.0, "12"), (2.5, "007")]
    assert covey.read(tmp_path / "*" / "p*.csv").height == 2
    (folder / "p3.csv").write_text("a,c\n1,12\n")
    with pytest.raises(ValueError, match=r"p3\.csv has 'b', 'c'"):
        covey.read(folder)
    with pytest.raises(FileNotFoundError):
        covey.read(tmp_path / "none*.csv")


def test_partition_folders_are_columns(tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        pl.DataFrame({"a": [1, 2]}).write_parquet(tmp_path / f"year={year}" / "0.parquet")
    assert covey.read(tmp_path).rows() == [(1, 2023), (2, 2023), (1, 2024), (2, 2024)]


WORDS = st.text('abé ,;"\n', max_size=6).map(lambda text: f"w{text}w")
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(-(2**62), 2**62), NUMBERS, WORDS), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
def test_what_polars_writes_reads_back(tmp_path_factory, rows, separator):
    frame = pl.DataFrame([(1, 0.5, "ww"), *rows], ["n", "x", "word"], orient="row")
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame.write_csv(path, separator=separator, decimal_comma=separator == ";")
    assert_frame_equal(covey.read(path), frame, check_exact=True)


def test_penguins():
    frame = covey.read(Path(__file__).parents[1] / "docs" / "penguins.csv")
    assert (frame.shape, sum(frame.null_count().row(0))) == ((344, 8), 19)


@pytest.mark.parametrize(
    ("file", "shape", "first", "missing", "floats", "integers"),
    [
        ("messy/sensors.csv", (400, 7), "Date", 129, 3, 2),
        ("messy/adult-test.csv", (16281, 15), "x1", 2203, 0, 6),
        ("messy/breast-cancer-wisconsin.data", (699, 11), "x1", 16, 0, 11),
        ("messy/seeds_dataset.txt", (210, 8), "x1", 0, 7, 1),
        ("messy/vote.arff", (435, 17), "handicapped-infants", 392, 0, 0),
        ("messy/winequality-red.csv", (1599, 12), "fixed acidity", 0, 11, 1),
        ("book/Minerals.xls", (2470, 2), "x1", 0, 2, 0),
        ("book/PeripheralLocations.xls", (2650, 2), "x1", 0, 2, 0),
        ("book/SeedsDataset.xlsx", (210, 8), "Area", 0, 7, 1),
        ("book/YachtHydrodynamics.xlsx", (308, 7), "LongPos", 0, 7, 0),
    ],
)
def test_public_files(shared_data, file, shape, first, missing, floats, integers):
    frame = covey.read(shared_data / file, missing_values=-200 if "sensors" in file else None)
    assert (frame.shape, frame.columns[0]) == (shape, first)
    assert sum(frame.null_count().row(0)) == missing
    assert (frame.dtypes.count(pl.Float64), frame.dtypes.count(pl.Int64)) == (floats, integers)
