"""The schema. Statements are only ever appended; a database's ``user_version`` counts those it has had."""

APPLICATION_ID = 0x616C7564  # "alud"

MIGRATIONS = (
    """CREATE TABLE prompt_versions (
        id TEXT PRIMARY KEY, prompt_id TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
        definition TEXT NOT NULL, created_at TEXT NOT NULL, UNIQUE (prompt_id, version))""",
    "CREATE TABLE providers (id TEXT PRIMARY KEY, definition TEXT NOT NULL, created_at TEXT NOT NULL)",
    """CREATE TABLE policies (
        id TEXT PRIMARY KEY, suite_id TEXT NOT NULL, version INTEGER NOT NULL,
        definition TEXT NOT NULL, created_at TEXT NOT NULL, UNIQUE (suite_id, version))""",
    # Documents and baseline counts, by the SHA-256 of their bytes.
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
    # A case set never changes. Editing a case makes a new set.
    "CREATE TABLE case_sets (key INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, size INTEGER NOT NULL)",
    """CREATE TABLE cases (
        case_set INTEGER NOT NULL REFERENCES case_sets, position INTEGER NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (case_set, position))""",
    # A suite is a name with pointers that move. Runs copy what they need, and never follow these.
    """CREATE TABLE suites (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, prompt_id TEXT NOT NULL,
        case_set INTEGER NOT NULL REFERENCES case_sets, policy_id TEXT REFERENCES policies,
        settings TEXT NOT NULL, created_at TEXT NOT NULL)""",
    # The header is fixed when the run starts. The outcome is derived from the attempts, and NULL until it is known.
    """CREATE TABLE runs (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, suite_id TEXT NOT NULL, prompt_id TEXT NOT NULL,
        case_set INTEGER NOT NULL REFERENCES case_sets, started_at TEXT NOT NULL, completed_at TEXT,
        outcome TEXT, header TEXT NOT NULL)""",
    # Rows are only added. A retry adds the next revision of an attempt, and the highest revision counts.
    """CREATE TABLE attempts (
        seq INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL,
        number INTEGER NOT NULL, revision INTEGER NOT NULL, body TEXT NOT NULL,
        UNIQUE (run, position, number, revision))""",
    """CREATE TRIGGER reopen_run AFTER INSERT ON attempts BEGIN
        UPDATE runs SET outcome = NULL, completed_at = NULL WHERE key = NEW.run AND outcome IS NOT NULL; END""",
    "CREATE TABLE prompt_runs (id TEXT PRIMARY KEY, providers INTEGER NOT NULL, header TEXT NOT NULL)",
    """CREATE TABLE prompt_results (
        id TEXT PRIMARY KEY, run_id TEXT NOT NULL REFERENCES prompt_runs, position INTEGER NOT NULL,
        created_at TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (run_id, position))""",
    # Runs can be pruned, so no key may be used twice: what still holds a deleted run's key would read another run.
    "DROP TRIGGER reopen_run",
    """CREATE TABLE new_case_sets (
        key INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, size INTEGER NOT NULL)""",
    "INSERT INTO new_case_sets (key, digest, size) SELECT key, digest, size FROM case_sets",
    "DROP TABLE case_sets",
    "ALTER TABLE new_case_sets RENAME TO case_sets",
    """CREATE TABLE new_runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, suite_id TEXT NOT NULL,
        prompt_id TEXT NOT NULL, case_set INTEGER NOT NULL REFERENCES case_sets, started_at TEXT NOT NULL,
        completed_at TEXT, outcome TEXT, header TEXT NOT NULL)""",
    """INSERT INTO new_runs (key, id, suite_id, prompt_id, case_set, started_at, completed_at, outcome, header)
        SELECT key, id, suite_id, prompt_id, case_set, started_at, completed_at, outcome, header FROM runs""",
    "DROP TABLE runs",
    "ALTER TABLE new_runs RENAME TO runs",
    """CREATE TABLE new_attempts (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL REFERENCES runs, position INTEGER NOT NULL,
        number INTEGER NOT NULL, revision INTEGER NOT NULL, body TEXT NOT NULL,
        UNIQUE (run, position, number, revision))""",
    """INSERT INTO new_attempts (seq, run, position, number, revision, body)
        SELECT seq, run, position, number, revision, body FROM attempts""",
    "DROP TABLE attempts",
    "ALTER TABLE new_attempts RENAME TO attempts",
    # What the cases of a set have in common. From here on, bodies are stored in the forms of the module packing.
    "ALTER TABLE case_sets ADD COLUMN shared TEXT NOT NULL DEFAULT '{}'",
    # The processes that are writing a run, or with run 0 only hold what the token names. A killed one leaves its rows.
    """CREATE TABLE writers (
        token TEXT PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, host TEXT NOT NULL, pid INTEGER NOT NULL,
        since REAL NOT NULL)""",
    # No table changes. Cases, attempts and headers have new keys, which an earlier release would not understand.
    "SELECT 'version 28'",
)
