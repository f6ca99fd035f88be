-- Times are milliseconds since 1970. `record` is Avro in single-object encoding. `stored` is when the row was written,
-- which rises with `id`, so retention needs no index. `execution` and `key` are the hashes of `store::RunId`.

CREATE TABLE schemas (text TEXT PRIMARY KEY);
CREATE TABLE positions (only INTEGER PRIMARY KEY CHECK (only = 1), saved BLOB NOT NULL);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    owner TEXT,
    is_check INTEGER NOT NULL DEFAULT 0,
    reports_itself INTEGER NOT NULL DEFAULT 0,
    standing INTEGER,
    last_run INTEGER,
    deadline INTEGER,
    labels TEXT NOT NULL DEFAULT '',
    muted_until INTEGER,
    retired_at INTEGER,
    stored INTEGER NOT NULL
);

-- A job's levels: itself (empty stage and task), its stages and its tasks. Runs belong to the rows of `grp` 0.
-- Other rows hold the troubles of one set of `group_by` values, so that one customer's run clears no other's.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER NOT NULL,
    stage TEXT NOT NULL,
    task TEXT NOT NULL,
    grp INTEGER NOT NULL,
    completed_at INTEGER,
    completed_execution INTEGER,
    newest_date INTEGER,
    lineage_print INTEGER,
    UNIQUE (job, grp, stage, task)
);

-- Stages and tasks have no cycle and count in no totals, unless their job reports no runs of its own.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    execution INTEGER NOT NULL,
    key INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    step INTEGER NOT NULL,
    at INTEGER NOT NULL,
    day INTEGER NOT NULL,
    cycle INTEGER,
    standing INTEGER NOT NULL,
    going INTEGER NOT NULL,
    retried INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE UNIQUE INDEX runs_by_execution ON runs (execution, key);
CREATE INDEX runs_by_step ON runs (step, at);
CREATE INDEX runs_by_cycle ON runs (cycle, standing) WHERE cycle IS NOT NULL;
CREATE INDEX runs_going ON runs (at, step) WHERE going;

-- The last revision of each earlier attempt.
CREATE TABLE attempts (run INTEGER, revision INTEGER, record BLOB NOT NULL, PRIMARY KEY (run, revision));

-- The rowid is the run's.
CREATE VIRTUAL TABLE errors USING fts5 (text);

-- Each job's totals for aligned spans of days, so that a report on any period adds up few rows.
CREATE TABLE totals (
    days INTEGER,
    first_day INTEGER,
    job INTEGER,
    totals BLOB NOT NULL,
    PRIMARY KEY (days, first_day, job)
) WITHOUT ROWID;

CREATE TABLE cycles (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    totals BLOB NOT NULL,
    UNIQUE (name, kind)
);
CREATE INDEX cycles_by_time ON cycles (last);

-- Jobs that failed in a cycle and have not succeeded in it since.
CREATE TABLE cycle_faults (cycle INTEGER, step INTEGER, at INTEGER NOT NULL, PRIMARY KEY (cycle, step)) WITHOUT ROWID;

-- Outliers and SLA records.
CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    execution INTEGER NOT NULL,
    event INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    source INTEGER NOT NULL,
    record BLOB NOT NULL,
    UNIQUE (execution, event)
);

-- The newest trouble of each series. `running` is the key of the run when the trouble lasts only while it goes, else 0.
CREATE TABLE troubles (
    step INTEGER NOT NULL,
    source INTEGER NOT NULL,
    metric TEXT NOT NULL,
    running INTEGER NOT NULL,
    time INTEGER NOT NULL,
    execution INTEGER NOT NULL,
    key INTEGER NOT NULL,
    is_copy INTEGER NOT NULL,
    business_date INTEGER,
    cleared INTEGER,
    record BLOB NOT NULL,
    UNIQUE (step, source, metric, running)
);
CREATE INDEX troubles_by_clearing ON troubles (cleared);

-- An empty source or target is an absent one. `follower` marks a target that is a job or rule of `next_events`.
CREATE TABLE edges (
    job INTEGER,
    source TEXT,
    target TEXT,
    follower INTEGER,
    reported INTEGER NOT NULL,
    PRIMARY KEY (job, source, target, follower)
) WITHOUT ROWID;

CREATE TABLE rules (
    name TEXT PRIMARY KEY,
    newest INTEGER,
    described INTEGER,
    succeeded_at INTEGER,
    overdue INTEGER NOT NULL DEFAULT 0,
    paused INTEGER NOT NULL DEFAULT 0,
    paused_as_of INTEGER NOT NULL DEFAULT 0
);

-- `open` marks the newest step of a business date that no success has overtaken. `troubled` is Blocked or Failed.
CREATE TABLE refreshes (
    id INTEGER PRIMARY KEY,
    rule TEXT NOT NULL,
    event INTEGER NOT NULL UNIQUE,
    business_date INTEGER,
    open INTEGER NOT NULL,
    troubled INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX refreshes_by_rule ON refreshes (rule);
CREATE INDEX refreshes_open ON refreshes (rule, business_date) WHERE open;
CREATE INDEX refreshes_troubled ON refreshes (rule) WHERE open AND troubled;

CREATE TABLE commands (
    id INTEGER PRIMARY KEY,
    event_id TEXT NOT NULL UNIQUE,
    concerns_rule INTEGER NOT NULL,
    subject TEXT NOT NULL,
    time INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX commands_by_subject ON commands (subject, concerns_rule, time);

CREATE TABLE notes (
    event_id TEXT PRIMARY KEY,
    about TEXT NOT NULL,
    subject TEXT NOT NULL,
    time INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX notes_by_subject ON notes (about, subject, time, event_id);

-- The newest note of each subject, as searched.
CREATE TABLE entries (
    about TEXT,
    subject TEXT,
    time INTEGER NOT NULL,
    event_id TEXT NOT NULL,
    reviewed INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (about, subject)
);
