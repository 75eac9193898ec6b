"""The memory database. A released migration never changes: a new format is a new entry."""

from tradingagents.infrastructure.storage import build_append_only_triggers
from tradingagents.memory.advice_schema import ADVICE_MIGRATION

_APPEND_ONLY = ("episodes", "outcomes", "notes", "feedback", "decisions", "settlements", "reviewed")

_ADD_REVISION_AND_COVERAGE = """
    -- A random token that every write to episodes or outcomes replaces. What is derived from them is keyed by it.
    CREATE TABLE revision (token INTEGER NOT NULL);
    INSERT INTO revision VALUES (random());
    DELETE FROM packed_pool WHERE last_outcome IS NOT (SELECT max(rowid) FROM outcomes);
    ALTER TABLE packed_pool RENAME COLUMN last_outcome TO revision;
    UPDATE packed_pool SET revision = (SELECT token FROM revision);

    -- The fields of Coverage as a JSON array. An episode that was imported, or built in format 1, has no row.
    CREATE TABLE coverage (episode INTEGER PRIMARY KEY, fields TEXT NOT NULL);
    """ + "".join(
    f"CREATE TRIGGER {table}_revision_{verb} AFTER {verb} ON {table} BEGIN UPDATE revision SET token = random(); END;"
    for table in ("episodes", "outcomes")
    for verb in ("insert", "update", "delete")
)

# BRK-B becomes BRK.B. The JSON bodies stay as written: RecordedDecision normalizes its ticker when it is read.
_MERGE_SHARE_CLASSES = """
    CREATE TEMP TABLE renamed AS
        SELECT ticker AS dashed, replace(ticker, '-', '.') AS dotted FROM (
            SELECT ticker FROM episodes UNION SELECT ticker FROM notes
            UNION SELECT substr(key, 1, instr(key, ':') - 1) FROM decisions
            UNION SELECT substr(key, 1, instr(key, ':') - 1) FROM settlements
            UNION SELECT substr(decision, 1, instr(decision, ':') - 1) FROM feedback
            UNION SELECT substr(memory, 8, instr(substr(memory, 8), ':') - 1) FROM feedback
                WHERE memory GLOB 'lesson:*')
        WHERE ticker GLOB '[A-Z]*-[ABC]' AND substr(ticker, 1, length(ticker) - 2) NOT GLOB '*[^A-Z]*';
    DELETE FROM meta WHERE key IN (SELECT 'inputs:' || dashed FROM renamed);

    -- A date sampled under both spellings keeps the description with more phrases, and the outcomes of both.
    CREATE TEMP TABLE duplicate_episodes AS
        SELECT iif(is_longer, dashed_id, dotted_id) AS kept, iif(is_longer, dotted_id, dashed_id) AS removed FROM (
            SELECT a.id AS dashed_id, b.id AS dotted_id,
                length(a.description) - length(replace(a.description, ',', ''))
                > length(b.description) - length(replace(b.description, ',', '')) AS is_longer
            FROM renamed JOIN episodes a ON a.ticker = dashed JOIN episodes b ON b.ticker = dotted AND b.date = a.date);
    INSERT INTO outcomes
        SELECT kept, horizon, known_at, total_return, excess_return, drawdown, run_up, volatility
        FROM duplicate_episodes JOIN outcomes ON episode = removed WHERE true
        ON CONFLICT (episode, horizon) DO UPDATE SET excess_return = ifnull(excess_return, excluded.excess_return);
    DELETE FROM outcomes WHERE episode IN (SELECT removed FROM duplicate_episodes);
    DELETE FROM episodes WHERE id IN (SELECT removed FROM duplicate_episodes);
    UPDATE episodes SET ticker = replace(ticker, '-', '.') WHERE ticker IN (SELECT dashed FROM renamed);

    -- An item filed under both spellings gets one id.
    UPDATE notes SET ticker = replace(ticker, '-', '.') WHERE ticker IN (SELECT dashed FROM renamed);
    CREATE TEMP TABLE note_ids AS
        SELECT DISTINCT id AS old_id, min(id) OVER (PARTITION BY ticker, kind, known_at, situation) AS new_id
        FROM notes WHERE role = 'shared' AND ticker IN (SELECT dotted FROM renamed);
    UPDATE notes SET id = new_id FROM note_ids WHERE id = old_id AND old_id != new_id;
    UPDATE OR REPLACE feedback SET memory = new_id FROM note_ids WHERE memory = old_id AND old_id != new_id;
    UPDATE OR REPLACE feedback SET memory = replace(memory, dashed, dotted)
        FROM renamed WHERE memory GLOB 'lesson:' || dashed || ':*';

    -- A decision made under both spellings is a rerun: the first settlement stands, or the last decision settles.
    CREATE TEMP TABLE decision_keys AS
        SELECT key AS old_key, dotted || substr(key, length(dashed) + 1) AS new_key
        FROM (SELECT key FROM decisions UNION SELECT key FROM settlements UNION SELECT decision FROM feedback)
        JOIN renamed ON key GLOB dashed || ':*';
    DELETE FROM settlements WHERE id IN (
        SELECT max(a.id, b.id) FROM decision_keys
        JOIN settlements a ON a.key = old_key JOIN settlements b ON b.key = new_key);
    UPDATE settlements SET key = new_key FROM decision_keys WHERE key = old_key;
    UPDATE decisions SET key = new_key FROM decision_keys WHERE key = old_key;
    UPDATE OR REPLACE feedback SET decision = new_key FROM decision_keys WHERE decision = old_key;
    UPDATE OR REPLACE reviewed SET key = new_key FROM decision_keys WHERE key = old_key;
    UPDATE OR REPLACE unreviewed SET key = new_key FROM decision_keys WHERE key = old_key;
    DELETE FROM unreviewed WHERE key IN (SELECT key FROM reviewed) AND key IN (SELECT new_key FROM decision_keys);
    DELETE FROM unsettled WHERE key IN (SELECT old_key FROM decision_keys UNION SELECT new_key FROM decision_keys);
    INSERT INTO unsettled SELECT key, max(id) FROM decisions
        WHERE key IN (SELECT new_key FROM decision_keys) AND key NOT IN (SELECT key FROM settlements) GROUP BY key;

    DROP TABLE renamed; DROP TABLE duplicate_episodes; DROP TABLE note_ids; DROP TABLE decision_keys;
    """

MIGRATIONS = [
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);

    -- Instants are seconds since 1970 in UTC. `state` is the sigmas and then the features, as
    -- little-endian doubles. `bullish` and `bearish` are phrases joined by commas.
    CREATE TABLE episodes (
        id INTEGER PRIMARY KEY, ticker TEXT NOT NULL, date TEXT NOT NULL, description TEXT NOT NULL,
        bullish TEXT NOT NULL, bearish TEXT NOT NULL, state BLOB NOT NULL, UNIQUE (ticker, date));
    CREATE INDEX episodes_by_description ON episodes (description);
    CREATE TABLE outcomes (
        episode INTEGER NOT NULL REFERENCES episodes, horizon INTEGER NOT NULL, known_at INTEGER NOT NULL,
        total_return REAL NOT NULL, excess_return REAL, drawdown REAL NOT NULL, run_up REAL NOT NULL,
        volatility REAL NOT NULL, UNIQUE (episode, horizon));
    -- The arrays of the analog search, up to an outcome. Only a shortcut: the two tables above give the same.
    CREATE TABLE packed_pool (last_outcome INTEGER PRIMARY KEY, arrays BLOB NOT NULL);

    -- A note gets a second row only if a run with an earlier date files it again.
    CREATE TABLE notes (
        id TEXT NOT NULL, role TEXT NOT NULL, kind TEXT NOT NULL, layer TEXT NOT NULL,
        situation TEXT NOT NULL, text TEXT NOT NULL, ticker TEXT, date TEXT, known_at INTEGER,
        visible_at INTEGER, form TEXT NOT NULL);
    CREATE INDEX notes_by_id ON notes (id);
    CREATE INDEX notes_by_age ON notes (role, kind, known_at, visible_at, ticker);
    CREATE TABLE feedback (
        role TEXT NOT NULL, memory TEXT NOT NULL, decision TEXT NOT NULL, known_at INTEGER NOT NULL,
        win INTEGER NOT NULL, UNIQUE (role, memory, decision));
    CREATE INDEX feedback_on_notes ON feedback (role, known_at, memory) WHERE memory NOT LIKE 'lesson:%';

    -- Of the decisions that share a key, the last recorded is the one that settles.
    CREATE TABLE decisions (id INTEGER PRIMARY KEY, key TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX decisions_by_key ON decisions (key);
    CREATE TABLE settlements (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, policy TEXT NOT NULL, known_at INTEGER NOT NULL,
        body TEXT NOT NULL);
    CREATE TABLE reviewed (key TEXT PRIMARY KEY);

    -- Work queues, kept by triggers, so that finding what is due does not slow as the records grow.
    CREATE TABLE unsettled (key TEXT PRIMARY KEY, decision INTEGER NOT NULL);
    CREATE TABLE unreviewed (key TEXT PRIMARY KEY);
    CREATE TRIGGER on_decision AFTER INSERT ON decisions
        WHEN NOT EXISTS (SELECT 1 FROM settlements WHERE key = NEW.key)
        BEGIN REPLACE INTO unsettled VALUES (NEW.key, NEW.id); END;
    CREATE TRIGGER on_settlement AFTER INSERT ON settlements
        BEGIN DELETE FROM unsettled WHERE key = NEW.key; INSERT INTO unreviewed VALUES (NEW.key); END;
    CREATE TRIGGER on_review AFTER INSERT ON reviewed
        BEGIN DELETE FROM unreviewed WHERE key = NEW.key; END;
    """
    + build_append_only_triggers(*_APPEND_ONLY),
    _ADD_REVISION_AND_COVERAGE
    + "".join(f"DROP TRIGGER {table}_no_{verb};" for table in _APPEND_ONLY for verb in ("update", "delete"))
    + _MERGE_SHARE_CLASSES
    + build_append_only_triggers(*_APPEND_ONLY),
    ADVICE_MIGRATION,
    # An episode's state may now hold its release risk and its variables, and the packed pool has arrays for them.
    "DELETE FROM packed_pool;",
]
