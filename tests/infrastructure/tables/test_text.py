import pytest

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.text import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_decodes_supported_encodings(tmp_path, encoding):
    path = tmp_path / "prices.csv"
    path.write_bytes("Date,Close\r\n2024-02-12,€11.50\r2024-02-13,£12.25\n".encode(encoding))
    assert read_text(path, 1000, 10) == "Date,Close\n2024-02-12,€11.50\n2024-02-13,£12.25\n"


@pytest.mark.parametrize("padding", ["", "a"])
def test_decodes_one_row_utf8_file_with_escape_codes(tmp_path, padding):
    text = f"Date,Close,Note\n2024-02-12,5,\x1b[2J\x07{padding}\n"
    (tmp_path / "prices.csv").write_bytes(text.encode())
    assert read_text(tmp_path / "prices.csv", 1000, 10) == text


def test_limits_are_inclusive(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_bytes(b"a\nb\nc\n")
    assert read_text(path, max_bytes=6, max_lines=3) == "a\nb\nc\n"
    with pytest.raises(InputError, match="MB"):
        read_text(path, max_bytes=5, max_lines=3)
    with pytest.raises(InputError, match="2 lines"):
        read_text(path, max_bytes=6, max_lines=2)
