-- An entry belongs to a table, and its name is only the one that the table was last seen under.
-- It has none once another table has taken that name.
alter table dimload.tables
    alter schema_name drop not null,
    alter table_name drop not null,
    -- The table's columns as the last run left them.
    add shape jsonb;

-- A regclass follows a rename, and is dumped as a name. It has a table of its own, so that a
-- dump which lacks one of these tables loses no more than the links.
create table dimload.links (
    table_id integer primary key references dimload.tables on delete cascade,
    relation regclass not null
);

-- Salted hashes of the keys that were erased.
create table dimload.erasures (
    table_id   integer not null references dimload.tables on delete cascade,
    hash       bytea not null,
    -- For when the key's columns no longer have these types: the hash of a spelling that ignores types.
    key_types  text not null,
    loose_hash bytea not null,
    erased_at  timestamp not null,
    primary key (table_id, hash)
);

-- Facts may point to a dimension that another tool loads.
insert into dimload.tables (schema_name, table_name)
select dimension_schema, dimension_table from dimload.fact_references
union select schema_name, table_name from dimload.fact_references
on conflict do nothing;

-- The storage finds a table that was renamed since its last run, and the name one that was restored.
insert into dimload.links
select t.id, coalesce(stored.oid, named.oid)
from dimload.tables t
left join pg_namespace n on n.nspname = t.schema_name
left join pg_class named on named.relnamespace = n.oid and named.relname = t.table_name and named.relkind in ('r', 'p')
left join pg_class stored on stored.oid = nullif(split_part(t.state ->> 'storage', '/', 1), '')::oid
    and (stored.relkind = 'p' or stored.relfilenode::text = split_part(t.state ->> 'storage', '/', 2))
    and exists (select from pg_attribute where attrelid = stored.oid and attname = t.state -> 'witness' ->> 0)
where coalesce(stored.oid, named.oid) is not null;

update dimload.tables t set shape = jsonb_build_object(
    'origin', (select attrelid || '/' || xmin from pg_attribute
        where attrelid = l.relation and attname = 'tableoid' and attrelid::text = split_part(t.state ->> 'storage', '/', 1)),
    'columns', (select jsonb_agg(case when attisdropped then '{}'
            else jsonb_build_object('name', attname, 'type', format_type(atttypid, atttypmod)) end order by attnum)
        from pg_attribute where attrelid = l.relation and attnum > 0))
from dimload.links l where l.table_id = t.id;

alter table dimload.fact_references add table_id integer, add dimension_id integer;
update dimload.fact_references r set table_id = f.id, dimension_id = d.id
from dimload.tables f, dimload.tables d
where (f.schema_name, f.table_name) = (r.schema_name, r.table_name)
    and (d.schema_name, d.table_name) = (r.dimension_schema, r.dimension_table);
alter table dimload.fact_references
    drop schema_name, drop table_name, drop dimension_schema, drop dimension_table, drop newest, drop unknown,
    alter dimension_id set not null,
    -- Two of a table's columns may swap their names.
    add id integer generated always as identity primary key;

-- Dimensions of one name may load different tables. A schedule with the table 0 is from before that was known.
alter table dimload.schedules add table_id integer not null default 0, drop constraint schedules_pkey;
alter table dimload.schedules add primary key (name, table_id);
drop index dimload.runs_once_per_schedule;
create unique index runs_once_per_schedule on dimload.runs (name, table_id, scheduled_at)
    where status = 'ok' and scheduled_at is not null;

-- A published table needs a replica identity before rows can leave it. A subscriber cannot compare json.
alter table dimload.images alter cells type jsonb;
alter table dimload.images replica identity full;
alter table dimload.rejects replica identity full;

-- The new tables get the owner and the grants of the old ones.
do $$
declare
    statement text;
begin
    for statement in
        select format('alter table dimload.%I owner to %s', added, relowner::regrole)
        from pg_class, unnest(array['links', 'erasures']) added
        where oid = 'dimload.tables'::regclass and pg_get_userbyid(relowner) <> current_user
        union all
        select format('grant %s on dimload.links, dimload.erasures to %s', privilege_type,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_class, aclexplode(relacl) where oid = 'dimload.tables'::regclass
    loop
        execute statement;
    end loop;
end $$;
