import json
from pathlib import Path

import pytest

from tradingagents.data_sources.files.subdirectories import SUBDIRECTORIES
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.output_paths import check_output_path

GERMAN_CSV = (
    "Kurse\nDatum;Schlusskurs;Stuecke;Volumen\n14.02.2024;;;\n13.02.2024;25,10;40;1.004\n12.02.2024;100,00;10;1.000\n"
)


def test_reports_columns_formats_skipped_rows_and_jumps(run):
    Path("ACME.csv").write_text(GERMAN_CSV)
    report = run("data", "check", "ACME.csv", "--json").json
    values = [report[key] for key in ("rows", "first_date", "last_date", "last_close", "date_order", "decimal_mark")]
    assert values == [2, "2024-02-12", "2024-02-13", 25.1, "day first", ","]
    assert report["skipped_rows"] == [{"line": 1, "reason": "above the header"}, {"line": 3, "reason": "no close"}]
    output = run("data", "check", "ACME.csv").out
    for expected in ('volume from "Stuecke"', "ignored: Volumen", "(no close): line 3", "unadjusted 4-for-1 split"):
        assert expected in output


def test_ticker_option_selects_the_time_zone(run):
    Path("export.csv").write_text("time,close\n2024-02-11T23:00:00Z,5\n")
    report = run("data", "check", "export.csv", "--ticker", "BHP.AX", "--json").json
    assert (report["last_date"], report["time_zone"]) == ("2024-02-12", "Australia/Sydney")


def test_missing_file_is_an_input_error(run):
    result = run("data", "check", "absent.csv", "--json")
    assert (result.status, result.out) == (2, "")
    assert "absent.csv cannot be read" in result.err


def test_table_reports_each_ticker_and_exits_2_for_a_bad_one(run):
    Path("all.csv").write_text("Date,KO,XOM\n2024-02-09,59,5\n2024-02-12,60,five\n")
    result = run("data", "check", "all.csv", "--json")
    report = json.loads(result.out)
    assert (result.status, report["tickers"]["KO"]["last_close"], list(report["errors"])) == (2, 60, ["XOM"])
    assert run("data", "check", "all.csv", "--ticker", "ko", "--json").json["last_close"] == 60


def test_table_without_prices_is_checked_as_news(run):
    Path("KO.csv").write_text("date,headline\n2024-02-12,[/bold] up\x1b[2J\n")
    output = run("data", "check", "KO.csv").out
    assert "known from 2024-02-13T05:00:00+00:00" in output
    assert "[/bold] up" in output
    assert "\x1b" not in output


def test_directory_reports_unread_files_and_conflicts(data, run):
    unread_names = ["Prices2", "news/NVDA.txt", "news/ZZZZ.jsonl", "prices/my export.csv"]
    for name in unread_names:
        (data / name).write_text("Date,Close\n2024-02-12,5\n")
    report = run("data", "check", "--json").json
    assert sorted(file["path"] for file in report["unread"]) == [str(data / name) for name in unread_names]
    assert (report["errors"], report["files"]["news/NVDA.jsonl"]["items"]) == ([], 3)
    (data / "prices" / "all.csv").write_text("Date,AMD,KO\n2024-02-12,5,60\n")
    result = run("data", "check", data / "prices")
    assert (result.status, "AMD is in both" in result.err, "NVDA.txt" in result.out) == (2, True, False)


@pytest.mark.parametrize(
    "command",
    [("doctor", "--provider", "rules"), ("memory", "build", "--all", "--start", "2024-02-01", "--end", "2024-02-02")],
)
def test_doctor_and_all_report_unread_files(data, run, command):
    (data / "prices" / "KO.xls").touch()
    result = run(*command, "--json")
    assert (result.status, "KO.xls is not a file that ends in .csv" in result.out + result.err) == (0, True)


@pytest.mark.parametrize("name", SUBDIRECTORIES)
def test_output_never_enters_a_recognized_subdirectory(data, settings, name):
    with pytest.raises(InputError, match="is an input"):
        check_output_path(data / name / "KO.csv", settings, kind="a report", is_same_kind=bool)
