import json
import re
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import covey
from covey import settings
from covey.cli import COMMANDS, main
from customers import customers

TABLE = customers(300)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("t.csv")

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capfd.readouterr()

    return run


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True, **options)


def test_a_method_takes_settings(run):
    line = "cluster t.csv --response segment --json --method"
    assert json.loads(run(f"{line} som --settings shape=2,3")[1])["n_clusters"] == 6
    assert json.loads(run(f"{line} threshold --settings threshold=99")[1])["n_clusters"] == 1
    assert run(f"{line} mixture --settings covariance_type=diag -o o.csv --model m")[0] == 0
    assert covey.load("m").estimator.covariance_type == "diag"
    assert pl.read_csv("o.csv").columns[-1] == "confidence"
    assert "no parameter 'colour'" in run(f"{line} fuzzy --settings colour=red")[2]
    assert "NAME=VALUE" in run(f"{line} fuzzy --settings 2")[2]


def test_cluster_label_and_refit(run):
    status, out, err = run("cluster t.csv --response segment -o o.parquet --model m --json")
    facts, written = json.loads(out), pl.read_parquet("o.parquet")
    assert (status, err, facts["n_clusters"]) == (0, "", 3)
    assert facts["sizes"] == written["cluster"].value_counts(sort=True)["count"].to_list()
    assert facts["dispersion"] == pytest.approx((written["distance"] ** 2).sum())
    assert_frame_equal(written.drop("cluster", "distance"), TABLE)
    assert run("label m t.csv -o l.xlsx --strict")[::2] == (0, "")
    assert covey.read("l.xlsx")["cluster"].to_list() == written["cluster"].to_list()
    assert json.loads(run("refit m t.csv --model m --json")[1])["sizes"] == facts["sizes"]


def test_the_summary_says_what_was_done(run):
    _, out, _ = run("--seed 3 cluster t.csv -k 3 --exclude segment,region --threads 1")
    for words in ("3 clusters of 300 rows", "high spend", "comment: free text", "gaps filled"):
        assert words in out


def test_the_model_remembers_how_to_read(run):
    table = TABLE.select("spend", visits=pl.col("visits").replace(30, -200))
    table.write_csv("d.txt", separator=":")
    table.write_parquet("d.parquet")
    run("cluster d.txt -k 3 --format csv --separator : --missing-values -200,-9 --model m -o a.csv")
    for name in ("d.txt", "d.parquet"):
        assert run(f"label m {name} -o b.csv --strict")[0] == 0
        assert_frame_equal(pl.read_csv("a.csv"), pl.read_csv("b.csv"))


def test_drift_warns_and_under_strict_fails(run, tmp_path):
    run("cluster t.csv -k 3 --model m")
    TABLE.with_columns(pl.col("spend") * 100).write_csv("d.csv")
    status, _, err = run("label m d.csv -o strict.csv --strict")
    assert (status, (tmp_path / "strict.csv").exists()) == (1, False)
    status, _, err = run("label m d.csv -o o.csv")
    assert (status, pl.read_csv("o.csv").height) == (0, 300)
    assert err.startswith("covey: warning: column 'spend': shifted")


@pytest.mark.parametrize(
    ("daily", "message"),
    [
        (TABLE.drop("age"), "no column 'age'"),
        (TABLE.with_columns(TABLE["age"].cast(pl.String).scatter(9, "old")), "row 9"),
    ],
)
def test_label_writes_nothing_from_a_broken_file(run, tmp_path, daily, message):
    run("cluster t.csv -k 3 --model m")
    daily.write_csv("d.csv")
    (tmp_path / "o.csv").write_text("yesterday")
    status, _, err = run("label m d.csv -o o.csv")
    assert (status, (tmp_path / "o.csv").read_text()) == (1, "yesterday")
    assert message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster none.csv", "none.csv: No such file"),
        ("cluster t.csv -k many", "whole number or auto"),
        ("cluster t.csv -k 5000", "5,?000"),
        ("cluster t.csv -o o.doc", "which format"),
        ("cluster t.csv -o none/o.csv", "none/o.csv: No such file"),
        ("cluster t.csv --model t.csv", "already an input or output"),
        ("cluster t.csv -o - --json", "both need standard output"),
        ("cluster t.csv --method ward --memory-limit 1kB", "memory"),
        ("cluster t.csv --weights age", "COLUMN=NUMBER"),
        ("label t.csv t.csv -o o.csv", "as a covey model"),
    ],
)
def test_a_failure_is_one_line(run, line, message):
    status, out, err = run(line)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert pl.Series([err]).str.contains(message).item()


def test_long_passes_show_progress(run, monkeypatch):
    monkeypatch.setattr(settings, "_QUIET_SECONDS", 0)
    with covey.config(progress=True):
        _, _, err = run("cluster t.csv -k 3 -o o.csv")
    assert "Reading" in err
    assert "Labelling" in err


def test_a_pipe_carries_only_the_table():
    line = ["-m", "covey", "cluster", "-", "-k", "3", "-o", "-", "--threads", "1"]
    done = python(*line, input=TABLE.write_csv().encode())
    assert pl.read_csv(done.stdout).shape == (300, TABLE.width + 2)
    assert b"3 clusters" in done.stderr


def test_help_loads_no_heavy_library():
    done = python("-X", "importtime", "-m", "covey", "--help", text=True)
    assert all(name in done.stdout for name in COMMANDS)
    assert not any(name in done.stderr for name in ("numpy", "polars", "matplotlib", "rich"))


def test_tree_cuts_labels_and_draws(run, tmp_path):
    line = "tree t.csv --response segment --id customer -o o.csv --newick t.nwk --plot t.png"
    status, out, err = run(f"{line} -k 3 --json")
    facts, written = json.loads(out), covey.read("o.csv")
    assert (status, err, facts["n_clusters"], facts["linkage"]) == (0, "", 3, "ward")
    assert facts["sizes"] == written["cluster"].value_counts(sort=True)["count"].to_list()
    job = covey.cluster("t.csv", 3, response="segment", id="customer", method="ward")
    assert written["cluster"].to_list() == job.labels.to_list()
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "t.nwk").read_text().count(",") == 299


@pytest.mark.parametrize("flags", ["", "--linkage DIANA", "--metric gower", "--height 1"])
def test_tree_leaves_out_an_empty_row(run, tmp_path, flags):
    (tmp_path / "s.csv").write_text("name,x,cluster\n007,1.5,\nb c,,\nc,9.5,\nd,1.7,\ne,9.1,\n")
    status, out, err = run(f"tree s.csv --id name -o o.csv --newick t.nwk {flags}")
    assert (status, "cluster_2" in err, "1 more" in out) == (0, True, True)
    first, empty, *rest = covey.read("o.csv")["cluster_2"]
    assert (empty, rest) == (None, [1 - first, first, 1 - first])
    assert re.search(r"\((007:[^,]+,d|d:[^,]+,007):", (tmp_path / "t.nwk").read_text())


def test_tree_takes_a_matrix(run, tmp_path):
    (tmp_path / "d.csv").write_text("town,a,b,c\na,0,2,9\nb,2,0,7\nc,9,7,0\n")
    assert run("tree d.csv --id town --metric precomputed --newick t.nwk")[0] == 0
    assert (tmp_path / "t.nwk").read_text() == "(c:8.0,(a:2.0,b:2.0):6.0);\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--linkage wards", "--linkage must be one of"),
        ("--linkage ward --metric manhattan", "needs Euclidean"),
        ("-k 999", "999"),
        ("-k 2 --height 1", "not allowed with"),
        ("--plot t.docx", ".png"),
        ("--newick t.csv", "already an input"),
    ],
)
def test_tree_refuses_before_it_writes(run, tmp_path, flags, cause):
    status, _, err = run(f"tree t.csv -o o.csv {flags}")
    assert (status > 0, cause in err, (tmp_path / "o.csv").exists()) == (True, True, False)
