"""Parsing of one date or timestamp in any common format."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from tradingagents.infrastructure.tables.table import normalize_heading, strip_cell

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day first", "month first", "year first"

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene gennaio gen janeiro januari",
    "february feb februar fevrier fevr fev febrero febbraio fevereiro februari",
    "march mar marz mrz mars marzo marco maart mrt",
    "april apr avril avr abril abr aprile",
    "may mai mayo maggio mag maio mei",
    "june jun juni juin junio giugno giu junho",
    "july jul juli juillet juil julio luglio lug julho",
    "august aug aout agosto ago augustus",
    "september sep sept septembre septiembre settembre set setembro",
    "october oct oktober okt octobre octubre ottobre ott outubro out",
    "november nov novembre noviembre novembro",
    "december dec dezember dez decembre diciembre dic dicembre dezembro",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_IGNORED_WORD = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|t|at|of|de|[年月日년월일]")

# ET, CT and PT follow daylight saving time. CST, IST and BST are ambiguous, and are omitted.
_ZONES: dict[str, tzinfo] = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT"), UTC),
    "ET": ZoneInfo("America/New_York"),
    "CT": ZoneInfo("America/Chicago"),
    "PT": ZoneInfo("America/Los_Angeles"),
    **{
        name: timezone(timedelta(hours=hours))
        for name, hours in {
            **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
            **{"CET": 1, "CEST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
        }.items()
    },
}
_TIME_PATTERN = re.compile(
    r"(?<!\d)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?(?: ?(?P<meridiem>[ap])\.?m\b\.?)?"
    r"(?: ?(?P<zone>[a-z]+/[a-z_/]+|[a-z]{1,4}\b))?(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b)?",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"((?:19|20)\d{6})[T ]?(\d{4}(?:\d\d)?Z?)")
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_MAX_CELL_LENGTH = 80


def parse_timestamp(cell: str, order: str) -> date | datetime:
    """Return `cell` as a date if it has no time, else as a datetime, which is naive if it has no zone.

    `order` applies only to an ambiguous date such as 01/02/2024.

    Raises:
        ValueError: `cell` is not a date from 1800 to 2199.
    """
    text = strip_cell(cell)
    try:
        if len(text) > _MAX_CELL_LENGTH:
            raise ValueError(text)
        timestamp = _parse_text(text, order)
    except (OverflowError, OSError, KeyError) as error:
        raise ValueError(text) from error
    if not 1800 <= timestamp.year < 2200:
        raise ValueError(text)
    return timestamp


def to_date(timestamp: date | datetime) -> date:
    """Return the date of `timestamp`, without time zone conversion."""
    return timestamp.date() if isinstance(timestamp, datetime) else timestamp


def _parse_text(text: str, order: str) -> date | datetime:
    if compact := _COMPACT.fullmatch(text):
        return datetime.fromisoformat("T".join(compact.groups()))
    if re.fullmatch(r"-?\d+(\.\d+)?|\d{5},\d+", text):
        return _parse_numeric_timestamp(float(text.replace(",", ".")))
    time_match = _TIME_PATTERN.search(text)
    if time_match is None:
        return _parse_date(text, order)
    return datetime.combine(
        _parse_date(f"{text[: time_match.start()]} {text[time_match.end() :]}", order), _parse_time(time_match)
    )


def _parse_numeric_timestamp(number: float) -> date | datetime:
    if 10_000 <= number < 80_000:
        timestamp = _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        return timestamp.date() if number.is_integer() else timestamp
    if 18_000_000 <= number < 22_000_000 and number.is_integer():
        return date.fromisoformat(str(int(number)))
    for units_per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / units_per_second < 5e9:
            return datetime.fromtimestamp(number / units_per_second, UTC)
    raise ValueError(number)


def _parse_date(text: str, order: str) -> date:
    numbers = re.findall(r"\d+", text)
    words = [
        word for word in map(normalize_heading, re.findall(r"[^\W\d_]+", text)) if not _IGNORED_WORD.fullmatch(word)
    ]
    if len(numbers) == 1 and len(numbers[0]) == 8 and not words:
        return date.fromisoformat(numbers[0])
    if len(words) == 1 and len(numbers) == 2:
        month = str(_MONTHS[words[0]])
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    elif words or len(numbers) != 3:
        raise ValueError(text)
    elif len(numbers[0]) == 4 or (order == YEAR_FIRST and len(numbers[2]) <= 2):
        year, month, day = numbers
    elif order == DAY_FIRST:
        day, month, year = numbers
    elif order == MONTH_FIRST:
        month, day, year = numbers
    else:
        raise ValueError(text)
    century = 0 if len(year) != 2 else 1900 if int(year) >= 69 else 2000
    return date(century + int(year), int(month), int(day))


def _parse_time(time_match: re.Match[str]) -> time:
    hour = int(time_match["hour"])
    if time_match["meridiem"]:
        hour = hour % 12 + (12 if time_match["meridiem"].lower() == "p" else 0)
    zone: tzinfo | None = None
    if time_match["sign"]:
        offset = timedelta(hours=int(time_match["hours"]), minutes=int(time_match["minutes"] or 0))
        zone = timezone(offset if time_match["sign"] == "+" else -offset)
    elif name := time_match["zone"]:
        zone = ZoneInfo(name) if "/" in name else _ZONES[name.upper()]
    second, _, fraction = (time_match["second"] or "0").replace(",", ".").partition(".")
    return time(hour, int(time_match["minute"]), int(second), int(fraction[:6].ljust(6, "0")), zone)
