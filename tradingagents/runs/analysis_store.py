"""The store of analyses: one directory for each run, with its record and reports."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tradingagents.domain.earnings import EarningsOutlook
from tradingagents.domain.errors import InputError
from tradingagents.domain.run import RUN_FORMAT, RunRecord
from tradingagents.infrastructure.storage import check_format_version, write_text

_RECORD_ADAPTER = TypeAdapter(RunRecord)
_EARNINGS_ADAPTER = TypeAdapter(EarningsOutlook)


class RunStore:
    """Reads and writes the runs below `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def get_record_path(self, run_id: str) -> Path:
        """Return the path of the JSON record of `run_id`."""
        return self.directory / run_id / "run.json"

    def get_report_path(self, run_id: str) -> Path:
        """Return the path of the HTML report of `run_id`."""
        return self.directory / run_id / "report.html"

    def save_record(self, record: RunRecord, reports: Mapping[str, str]) -> None:
        """Write `record`, then the text of its `reports` by file name. Raises StorageError on failure."""
        write_text(self.get_record_path(record.id), _RECORD_ADAPTER.dump_json(record, indent=1).decode())
        for name, text in reports.items():
            write_text(self.directory / record.id / name, text)

    def load_record(self, run_id: str) -> RunRecord:
        """Return the record of `run_id`. Raises InputError if it is missing, invalid or of a newer format."""
        path = self.get_record_path(run_id)
        try:
            document = json.loads(path.read_bytes())
            check_format_version(path, document["format_version"], RUN_FORMAT)
            return _RECORD_ADAPTER.validate_python(document)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is missing, or is not a run record.") from error

    def serialize_record(self, record: RunRecord) -> dict[str, Any]:
        """Return the output of `analyze --json` for `record`."""
        view, decision, base_rate = record.briefing.market, record.decision, record.briefing.base_rate
        return {
            "ticker": view.ticker,
            "date": view.date.isoformat(),
            "close": view.close,
            "currency": view.currency,
            "action": decision.action,
            "confidence": decision.confidence,
            "target_weight": decision.target_weight,
            "stop_loss": decision.stop_loss,
            "take_profit": decision.take_profit,
            "rationale": decision.rationale,
            "would_change": decision.would_change,
            "provider": record.provider,
            "memories": [
                {
                    "id": memory.id,
                    "role": memory.role,
                    "kind": memory.kind,
                    "layer": memory.layer,
                    "ticker": memory.ticker,
                    "known_at": memory.known_at.isoformat() if memory.known_at else None,
                    "cited": record.is_cited(memory),
                }
                for memories in record.briefing.memories.values()
                for memory in memories
            ],
            "base_rate": {
                "leans_on_volatility": base_rate.leans_on_volatility,
                "horizons": {str(forecast.horizon): asdict(forecast) for forecast in base_rate.forecasts},
            },
            "earnings": view.earnings and _EARNINGS_ADAPTER.dump_python(view.earnings, mode="json"),
            "context": asdict(view.context),
            "lessons": [{"id": lesson.id, **asdict(lesson)} for lesson in base_rate.lessons],
            "usage": asdict(record.usage),
            "usage_by_role": {role: asdict(usage) for role, usage in record.usage_by_role.items()},
            "unverified": {turn.role: turn.unverified for turn in record.transcript if turn.unverified},
            "samples": [{"action": sample.action, "target_weight": sample.target_weight} for sample in record.samples],
            "agreement": record.sample_agreement,
            "notes": list(record.all_notes),
            "run_id": record.id,
            "record": str(self.get_record_path(record.id)),
            "report": str(self.get_report_path(record.id)),
        }
