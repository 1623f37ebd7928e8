-- Format 2 of a stream's catalogue.

CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE state (name TEXT PRIMARY KEY, json BLOB NOT NULL);
CREATE TABLE column_names (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- What has arrived and is in no window yet, in order of arrival.
CREATE TABLE journal (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, row_count INTEGER NOT NULL, data BLOB NOT NULL);
-- The rows that were open when the journal was last cut short.
CREATE TABLE open_rows (number INTEGER PRIMARY KEY, row_count INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE idempotency_keys (number INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, age REAL NOT NULL);
CREATE TABLE quarantine (
    number INTEGER PRIMARY KEY, age REAL NOT NULL, received TEXT NOT NULL,
    origin TEXT NOT NULL, reason TEXT NOT NULL, text TEXT NOT NULL
);

CREATE TABLE files (
    first_window INTEGER PRIMARY KEY, last_window INTEGER NOT NULL, row_count INTEGER NOT NULL,
    bytes INTEGER NOT NULL, checksum INTEGER NOT NULL, age REAL NOT NULL, damaged INTEGER NOT NULL
);
-- The renames and deletions (no target) that the last change to `files` calls for.
CREATE TABLE moves (number INTEGER PRIMARY KEY, source TEXT NOT NULL, target TEXT);

-- Everything that the analysis is told, in order. Repeating the steps repeats the incidents.
CREATE TABLE steps (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, window_number INTEGER,
    rows_sealed INTEGER NOT NULL, label_batches INTEGER NOT NULL, detail BLOB
);

-- The windows that wait for labels, and the latest of those that no longer do.
CREATE TABLE coverage (
    window_number INTEGER PRIMARY KEY, end_time REAL, row_count INTEGER NOT NULL, labelled INTEGER NOT NULL,
    awaited INTEGER NOT NULL, waiting INTEGER NOT NULL, delay INTEGER
);
CREATE INDEX coverage_waiting ON coverage (waiting);

-- The summaries, for when retention has deleted their windows and the checkpoints are lost.
CREATE TABLE summaries (only INTEGER PRIMARY KEY, checkpoint BLOB NOT NULL);

-- The incident log. No row is ever deleted. Incidents are MessagePack, which unlike JSON keeps a NaN.
CREATE TABLE incidents (id INTEGER PRIMARY KEY, incident BLOB NOT NULL, noticed_at REAL NOT NULL, link BLOB);
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, change TEXT NOT NULL, incident BLOB NOT NULL);
CREATE TABLE consumers (name TEXT PRIMARY KEY, delivered INTEGER NOT NULL) WITHOUT ROWID;
