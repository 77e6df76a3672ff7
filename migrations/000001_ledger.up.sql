-- One row per table that dimload loads.
create table if not exists dimload.tables (
    id          integer generated always as identity primary key,
    schema_name text not null,
    table_name  text not null,
    -- What the last run knew: the table's identity, the checksum recipe, the source's types.
    state       jsonb not null default '{}',
    unique (schema_name, table_name)
);

create sequence if not exists dimload.run_ids;

-- One row per finished run, failed ones too.
create table if not exists dimload.runs (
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
    watermark    text
);
create index if not exists runs_by_name on dimload.runs (name, id);
create index if not exists runs_by_table on dimload.runs (table_id, id);
create unique index if not exists runs_once_per_schedule on dimload.runs (name, scheduled_at)
    where status = 'ok' and scheduled_at is not null;

-- Bad rows that were set aside under max_rejects.
create table if not exists dimload.rejects (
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
create index if not exists rejects_by_run on dimload.rejects (run_id);
