-- One row per table that dimload loads.
create table dimload.tables (
    id          integer generated always as identity primary key,
    schema_name text not null,
    table_name  text not null,
    -- What the last run knew: the table's identity, the checksum recipe, the source's types.
    state       jsonb not null default '{}',
    unique (schema_name, table_name)
);

create sequence dimload.run_ids;

-- One row per finished run, failed ones too.
create table dimload.runs (
    id           bigint primary key default nextval('dimload.run_ids'),
    -- The dimension or fact, as the config names it.
    name         text not null,
    table_id     integer references dimload.tables,
    -- load, backfill, undo, erase or fact
    kind         text not null,
    -- ok or failed
    status       text not null,
    started_at   timestamptz not null,
    seconds      double precision not null,
    loaded_at    timestamptz,
    scheduled_at timestamptz,
    read         bigint not null default 0,
    new          bigint not null default 0,
    changed      bigint not null default 0,
    unchanged    bigint not null default 0,
    overwritten  bigint not null default 0,
    deleted      bigint not null default 0,
    rejected     bigint not null default 0,
    error        text,
    -- Whether the run changed the table.
    wrote        boolean not null default false,
    undone_by    bigint,
    -- The watermarks before the run, which its undo brings back.
    watermarks   jsonb
);
create index runs_by_name on dimload.runs (name, id);
create index runs_by_table on dimload.runs (table_id, id);
create unique index runs_once_per_schedule on dimload.runs (name, scheduled_at)
    where status = 'ok' and scheduled_at is not null;

-- Bad rows that were set aside under max_rejects.
create table dimload.rejects (
    run_id      bigint not null,
    table_id    integer not null,
    source      text not null,
    line        bigint not null,
    -- The natural key in COPY's text format, if it could be read.
    key         text collate "C",
    column_name text,
    reason      text not null,
    cells       jsonb
);
create index rejects_by_run on dimload.rejects (run_id);

-- What each load, or each snapshot of a backfill, saw: sets of surrogate keys and of event ids, as
-- 64-bit roaring bitmaps. A row holds only its difference (XOR) from the row before it in its chain.
create table dimload.observations (
    table_id integer not null,
    id       bigint not null,
    run_id   bigint not null,
    at       timestamp not null,
    -- A feed's rows carry their own times. A complete snapshot saw all other keys absent.
    feed     boolean not null,
    complete boolean not null,
    undone   boolean not null default false,
    chain    bigint not null,
    size     bigint not null,
    versions bytea,
    events   bytea,
    primary key (table_id, id)
);
create index observations_by_time on dimload.observations (table_id, feed, at) where not undone;

-- The versions that each run wrote, as bitmaps of surrogate keys.
create table dimload.journal (
    table_id integer not null,
    run_id   bigint not null,
    feed     boolean not null,
    undone   boolean not null default false,
    made     bytea,
    touched  bytea,
    closed   bytea,
    primary key (table_id, run_id)
);

-- Observations that neither a version's start nor a snapshot shows.
create table dimload.events (
    table_id integer not null,
    key      text collate "C" not null,
    id       bigint not null,
    run_id   bigint not null,
    kind     smallint not null,
    at       timestamp not null,
    claimed  timestamp not null,
    version  bigint not null,
    primary key (table_id, key, id)
);
create index events_placeholders on dimload.events (table_id) where kind = 8;

-- Values that were overwritten, or that came too late to be.
create table dimload.images (
    table_id integer not null,
    key      text collate "C" not null,
    run_id   bigint not null,
    -- When values that came too late were seen; otherwise -infinity.
    late     timestamp not null,
    cells    json not null
);
create index images_by_key on dimload.images (table_id, key);

-- The files of a drop folder that have been loaded.
create table dimload.files (
    table_id integer not null,
    run_id   bigint not null,
    name     text not null,
    digest   text not null,
    primary key (table_id, name, run_id)
);

-- Numbers for the rows of a table whose surrogate key is not an integer.
create table dimload.handles (
    table_id integer not null,
    id       bigint not null,
    handle   text collate "C" not null,
    primary key (table_id, id),
    unique (table_id, handle)
);

-- What the services that share this target agree on, per dimension or fact.
create table dimload.schedules (
    name       text primary key,
    -- Scheduled times up to this one have succeeded, or failed for good.
    settled_at timestamptz not null,
    -- Whether a failure has been announced, and no recovery since.
    failing    boolean not null default false
);

-- The columns of fact tables that hold a dimension's surrogate keys.
create table dimload.fact_references (
    schema_name      text not null,
    table_name       text not null,
    column_name      text not null,
    dimension_schema text not null,
    dimension_table  text not null,
    -- The column of the facts' times, and its zone if its type has none.
    at_column        text not null,
    zone             text not null,
    -- The columns with the dimension's natural key.
    match_columns    text[] not null,
    -- error, unknown or infer
    unmatched        text not null,
    -- No fact is later than this, in microseconds since 1970.
    newest           bigint not null,
    -- Whether any fact may point to the unknown row.
    unknown          boolean not null,
    primary key (schema_name, table_name, column_name)
);
