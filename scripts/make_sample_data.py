"""Regenerate data/sample from a skfolio wheel, which is only read and never installed.

pip download --no-deps skfolio==1.12.2
python scripts/make_sample_data.py skfolio-1.12.2-py3-none-any.whl
"""

import argparse
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "data" / "sample"
FIRST_DAY = "2010-01-01"
NOTICE = """\
The files in prices/ are the adjusted daily closes of 20 US stocks and the S&P 500 index, from 2010 on,
taken from the data sets sp500_dataset and sp500_index of {release}. Its authors provide them for
tests and examples only: they are stale, and not meant for investment, trading or commercial use.
scripts/make_sample_data.py regenerates them. skfolio's licence follows.

"""


def main() -> None:
    """Write the sample prices and their notice from the wheel given on the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel", type=Path)
    path = parser.parse_args().wheel
    with ZipFile(path) as wheel:
        for name in ("sp500_dataset", "sp500_index"):
            with wheel.open(f"skfolio/datasets/data/{name}.csv.gz") as file:
                table = pd.read_csv(file, compression="gzip", index_col="Date")
            for ticker, closes in table[table.index >= FIRST_DAY].items():
                closes.rename("Close").to_csv(SAMPLE_DIRECTORY / "prices" / f"{ticker}.csv", lineterminator="\n")
        licence = next(name for name in wheel.namelist() if name.endswith("/LICENSE"))
        notice = NOTICE.format(release=" ".join(path.name.split("-")[:2]))
        (SAMPLE_DIRECTORY / "NOTICE").write_text(notice + wheel.read(licence).decode(), encoding="utf-8")


if __name__ == "__main__":
    main()
