import zipfile
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import covey
from covey.table.writing import write

TABLE = pl.DataFrame(
    {"id": ["007", "012"], "*": [1.5, None], "n": [3, 4], "note": ["=SUM(A1)", 'a, "b"']}
)


@pytest.mark.parametrize(
    "extension", ["csv", "CSV.gz", "tsv", "parquet", "arrow", "jsonl", "jsonl.gz", "json", "xlsx"]
)
def test_every_format_reads_back(tmp_path, extension):
    write(TABLE.lazy(), tmp_path / f"t.{extension}")
    assert_frame_equal(covey.read(tmp_path / f"t.{extension}"), TABLE)


def test_a_workbook_holds_no_formula_and_no_rounded_id(tmp_path):
    write(pl.DataFrame({"=A1": ["{=SUM(A1)}"], "id": [2**62 + 1]}), tmp_path / "t.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert covey.read(tmp_path / "t.xlsx").rows() == [("{=SUM(A1)}", 2**62 + 1)]


def test_nested_values_and_durations_become_text(tmp_path):
    write(pl.DataFrame({"a": [[1, 2]], "b": [timedelta(hours=1)]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == 'a,b\n"[1,2]",PT1H\n'


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")
    with pytest.raises(ValueError, match="cannot write"):
        write(TABLE.lazy().with_columns(pl.col("note").cast(pl.Int64)), path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"end it in \.csv"):
        write(TABLE, tmp_path / "t.doc")
