"""The migration that dates advice and lets it be removed."""

from tradingagents.infrastructure.storage import build_append_only_triggers

ADVICE_MIGRATION = """
    -- Undated advice was visible at every date. The only instant at which it is certainly known is now.
    DROP TRIGGER notes_no_update; DROP TRIGGER notes_no_delete;
    UPDATE notes SET
        known_at = ifnull(known_at, ifnull(visible_at, 0 + strftime('%s', 'now'))),
        visible_at = ifnull(visible_at, ifnull(known_at, 0 + strftime('%s', 'now')))
        WHERE known_at IS NULL OR visible_at IS NULL;

    -- A removal is permanent. Advice that is added again gets another id, so memories merge in any order.
    CREATE TABLE removals (id TEXT PRIMARY KEY);
    CREATE VIEW active_notes AS SELECT * FROM notes WHERE kind != 'advice' OR id NOT IN removals;
    """ + build_append_only_triggers("notes", "removals")
