"""The location and schema of the job database. It is below `jobs` in the layers, because backups need it too."""

JOB_DATABASE_PATH = "jobs/jobs.sqlite"  # relative to the home

MIGRATIONS = (
    """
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
    CREATE INDEX jobs_by_status ON jobs (status);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        job_id TEXT NOT NULL,
        key TEXT,
        kind TEXT NOT NULL,
        created_at TEXT NOT NULL,
        data TEXT NOT NULL,
        UNIQUE (job_id, key)
    );
    CREATE INDEX events_by_job ON events (job_id, id);
    CREATE TABLE checkpoints (job_id TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (job_id, key));
    CREATE TABLE schedule (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        options TEXT NOT NULL,
        revision TEXT NOT NULL,
        saved_at TEXT NOT NULL,
        last_run_date TEXT,
        last_job_id TEXT
    )
    """,
)
