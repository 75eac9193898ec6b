BEGIN TRANSACTION;
CREATE TABLE checkpoints (job_id TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (job_id, key));
CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        job_id TEXT NOT NULL,
        key TEXT,
        kind TEXT NOT NULL,
        created_at TEXT NOT NULL,
        data TEXT NOT NULL,
        UNIQUE (job_id, key)
    );
INSERT INTO "events" VALUES(1,'b993a2132bd940f9950af441af0a5039',NULL,'status','2027-01-08T13:48:32.900982+00:00','{"status": "queued", "error": null}');
CREATE TABLE jobs (
        id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        status TEXT NOT NULL,
        request TEXT NOT NULL,
        created_at TEXT NOT NULL,
        is_scheduled INTEGER NOT NULL,
        is_cancel_requested INTEGER NOT NULL DEFAULT 0,
        crash_count INTEGER NOT NULL DEFAULT 0,
        started_at TEXT,
        finished_at TEXT,
        usage TEXT NOT NULL DEFAULT '{}',
        error TEXT,
        result TEXT
    );
INSERT INTO "jobs" VALUES('b993a2132bd940f9950af441af0a5039','analysis','queued','{"max_cost_usd": null, "max_total_tokens": null, "depth": null, "analysts": null, "samples": null, "output_language": null, "fresh": null, "mask": null, "tickers": ["AMD"], "date": null, "execute": false}','2027-01-08T13:48:32.900855+00:00',0,0,0,NULL,NULL,'{}',NULL,NULL);
CREATE TABLE schedule (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        options TEXT NOT NULL,
        revision TEXT NOT NULL,
        saved_at TEXT NOT NULL,
        last_run_date TEXT,
        last_job_id TEXT
    );
CREATE INDEX jobs_by_status ON jobs (status);
CREATE INDEX events_by_job ON events (job_id, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
PRAGMA user_version = 1;
