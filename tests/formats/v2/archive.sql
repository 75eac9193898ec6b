BEGIN TRANSACTION;
CREATE TABLE coverage (source TEXT NOT NULL, subject TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL, expires_at INTEGER);
INSERT INTO "coverage" VALUES('wire','NVDA',1704067200,1709251200,NULL);
CREATE TABLE facts (
        source TEXT NOT NULL, subject TEXT NOT NULL, known_at INTEGER NOT NULL, id TEXT NOT NULL,
        body TEXT NOT NULL, PRIMARY KEY (source, subject, known_at, id));
INSERT INTO "facts" VALUES('wire','NVDA',1706745600,'8e88309a6cdf6ca8187b','{"kind":"news","known_at":"2024-02-01T00:00:00Z","title":"A headline","text":"Its summary","source":"wire","form":"","url":"","figures":{}}');
CREATE TABLE floors (source TEXT NOT NULL, subject TEXT NOT NULL, at INTEGER NOT NULL, expires_at INTEGER);
CREATE TABLE snapshots (
        source TEXT NOT NULL, subject TEXT NOT NULL, fetched_at INTEGER NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (source, subject));
CREATE INDEX coverage_by_subject ON coverage (source, subject, start)
    ;
COMMIT;
PRAGMA user_version = 4;
