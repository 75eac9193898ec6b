import shutil

from tradingagents.runs.analysis_store import RunStore
from tradingagents.services.analysis import analyze_tickers
from tradingagents.services.runs import RunHistory


def test_list_latest_loads_only_the_listed_records(application, monkeypatch):
    (record,) = analyze_tickers(application, application.create_context(), "NVDA", "2024-02-15").records
    store, loaded_ids = application.run_store, []
    for index in range(100):
        copy_path = store.get_record_path(f"NVDA-2024-02-15-{index:08x}")
        copy_path.parent.mkdir()
        shutil.copyfile(store.get_record_path(record.id), copy_path)
    load_record = RunStore.load_record

    def record_load(self, run_id):
        loaded_ids.append(run_id)
        return load_record(self, run_id)

    monkeypatch.setattr(RunStore, "load_record", record_load)
    assert (RunHistory(application).list_latest(3).total_count, len(loaded_ids)) == (101, 3)
