"""A damaged table is read, or refused in words that name it. Nothing else may happen."""

import gzip
import io
import random
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import covey
from covey.cli import main
from covey.table import chunks
from covey.table.source import Source
from customers import customers

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = customers(25).drop("comment")
ARFF = """% A remark
@relation r
@attribute a numeric
@attribute 'b c' {x,'y,z',1}
@attribute d date 'yyyy'
@data
1,x,2001
2,'y,z',?
{0 3,1 x}
"""
SPLINTERS = [
    *(character.encode() for character in "\",;\n\r\t \0\f{}[]*'-.?\\²٣\ufeff\u2028"),
    *(b"\xff", b"# ", b"9" * 30, b"NA", b"Total", b"^a$", b"1e999", b"sep=", b"null", b"[[]]"),
]


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


TEXT = {
    "t.csv": TABLE.write_csv().encode(),
    "european.csv": TABLE.write_csv(separator=";", decimal_comma=True).encode(),
    "t.txt": TABLE.write_csv(separator=" ").encode(),
    "t.jsonl": TABLE.head(12).write_ndjson().encode(),
    "t.json": TABLE.head(4).write_json().encode(),
    "t.arff": ARFF.encode(),
}
BINARY = {
    "t.parquet": written(lambda stream: TABLE.write_parquet(stream, compression="uncompressed")),
    "t.arrow": written(TABLE.write_ipc),
    "stream.arrow": written(TABLE.write_ipc_stream),
    "t.npy": written(lambda stream: np.save(stream, np.arange(12.0).reshape(4, 3))),
    "t.csv.gz": gzip.compress(TEXT["t.csv"], mtime=0),
    "t.xlsx": written(TABLE.write_excel),
}


def streamed(path):
    with covey.config(memory_limit=100):
        return Source(path).data.lazy().collect()


def assert_read_or_named(path, content, readers):
    path.write_bytes(content)
    for read in readers:
        try:
            assert isinstance(read(path), pl.DataFrame)
        except (ValueError, MemoryError) as error:
            assert path.name in str(error), content


@pytest.mark.parametrize("name", TEXT)
def test_damaged_text(name, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 700)
    draw = random.Random(0)
    for turn in range(24):
        content = bytearray(TEXT[name])
        for _ in range(draw.choice([1, 2, 6])):
            at = draw.randrange(draw.choice([60, len(content) + 1]))
            content[at : at + draw.choice([0, 1, 5, 50])] = draw.choice(SPLINTERS)
        readers = [covey.read] if turn % 4 else [covey.read, streamed]
        assert_read_or_named(tmp_path / name, content, readers)


@pytest.mark.parametrize("name", BINARY)
def test_a_file_cut_short_is_named_by_whatever_opens_it(name, tmp_path):
    for share in (0.1, 0.5, 0.9):
        (tmp_path / name).write_bytes(BINARY[name][: int(share * len(BINARY[name]))])
        for call in (covey.read, streamed, covey.KMeans(2).fit, covey.cluster):
            with pytest.raises((ValueError, MemoryError), match=name):
                call(tmp_path / name)


@pytest.mark.parametrize("name", ["t.npy", "t.csv.gz", "t.xlsx"])
def test_a_changed_byte(name, tmp_path):
    # Not polars' own formats, where a wrong length can make it end the process.
    draw = random.Random(0)
    for _ in range(30):
        content = bytearray(BINARY[name])
        content[draw.randrange(len(content))] = draw.randrange(256)
        assert_read_or_named(tmp_path / name, content, [covey.read])


def test_a_panic_in_polars_is_an_error_that_names_the_file(tmp_path, monkeypatch, capsys):
    def panic(*_, **__):
        raise pl.exceptions.PanicException("called `Result::unwrap()` on an `Err` value")

    (tmp_path / "t.parquet").write_bytes(BINARY["t.parquet"])
    monkeypatch.setattr(pl.LazyFrame, "collect", panic)
    assert main(["cluster", str(tmp_path / "t.parquet")]) == 1
    assert capsys.readouterr().err.endswith("t.parquet: it is damaged\n")


@pytest.mark.parametrize(
    "header", [b"(4, 3 , }" + b" " * 14, b"(4000000000000000, 3),}", b"(4, 3), [1]: 2}        "]
)
def test_a_npy_header_is_not_trusted(header, tmp_path):
    (tmp_path / "t.npy").write_bytes(BINARY["t.npy"].replace(b"(4, 3), }" + b" " * 14, header))
    for read in (covey.read, streamed):
        with pytest.raises(ValueError, match=r"t\.npy"):
            read(tmp_path / "t.npy")


def test_a_nul_does_not_upset_the_search_for_the_separator(tmp_path):
    (tmp_path / "t.csv").write_text("name;size\n" + "a\0;1,5\nb;2,5\n" * 3)
    assert covey.read(tmp_path / "t.csv")["size"].to_list() == [1.5, 2.5] * 3


@pytest.mark.parametrize("text", ["[" * 100_000, '{"a":' * 900 + "1" + "}" * 900], ids=len)
def test_deeply_nested_json_is_named(text, tmp_path):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(ValueError, match=r"t\.json.*nested"):
        covey.read(tmp_path / "t.json")


def test_brackets_in_json_text_are_no_nesting(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"mood": "\\" :-["}\n' * 100)
    assert covey.read(tmp_path / "t.jsonl")["mood"].to_list() == ['" :-['] * 100


def test_a_gzip_bomb_is_refused_before_it_is_unpacked(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**20) * 1000)
    for call in (covey.read, covey.cluster):
        with covey.config(memory_limit="200MB"), pytest.raises(MemoryError, match=r"t\.csv\.gz"):
            call(tmp_path / "t.csv.gz")


def test_a_workbook_that_unpacks_beyond_the_limit_is_refused(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(BINARY["t.xlsx"])
    with zipfile.ZipFile(tmp_path / "t.xlsx", "a") as archive:
        archive.writestr("xl/more.xml", "")
        archive.getinfo("xl/more.xml").file_size = 2**31 - 1
    with covey.config(memory_limit="1GB"), pytest.raises(ValueError, match=r"t\.xlsx.*unpacks"):
        covey.read(tmp_path / "t.xlsx")


def test_a_stray_cell_in_the_far_corner_is_named_and_a_formatted_one_is_not(tmp_path):
    def read(corner):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["size", 1, 2])
            sheet.write("XFD1048576", corner, book.add_format({"bold": True}))
        with covey.config(memory_limit="1GB"):
            return covey.read(tmp_path / "t.xlsx")

    assert read(None).rows() == [(1,), (2,)]
    with pytest.raises(ValueError, match=r"t\.xlsx.*XFD1048576"):
        read("x")


@pytest.mark.parametrize("kind", ["csv", "parquet", "ipc"])
def test_read_refuses_a_table_beyond_the_memory_limit(kind, tmp_path):
    getattr(pl.DataFrame({"a": np.zeros(200_000)}), f"write_{kind}")(tmp_path / "large")
    with covey.config(memory_limit="1MB"), pytest.raises(MemoryError, match=r"large.*streams"):
        covey.read(tmp_path / "large")
