-- The tables for late labels. They are apart from the others because a migration creates them too.

-- The sealed rows that came with an id and no label. `use` numbers the separate occasions of one id.
CREATE TABLE row_ids (
    row INTEGER PRIMARY KEY, window_number INTEGER NOT NULL, id TEXT NOT NULL, time REAL, use INTEGER NOT NULL
);
CREATE INDEX row_ids_use ON row_ids (id, use);

-- A correction is a further label, so that repeating a step finds the labels that it had.
CREATE TABLE labels (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL, use INTEGER NOT NULL, value TEXT NOT NULL, time REAL,
    matched INTEGER NOT NULL, batch INTEGER NOT NULL, rows_before INTEGER NOT NULL, age REAL NOT NULL
);
CREATE INDEX labels_use ON labels (id, use);
CREATE INDEX labels_time ON labels (id, time) WHERE time IS NOT NULL;
CREATE INDEX labels_unmatched ON labels (id) WHERE NOT matched;

-- The windows during which rows got labels, with the sum of those rows' delays and the pause before, in windows.
CREATE TABLE label_arrivals (
    number INTEGER PRIMARY KEY, window_number INTEGER NOT NULL UNIQUE, row_count INTEGER NOT NULL,
    delay INTEGER NOT NULL, pause INTEGER
);
CREATE INDEX label_arrivals_pause ON label_arrivals (pause);
CREATE INDEX coverage_delay ON coverage (delay);
