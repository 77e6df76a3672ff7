-- Older continuous runs are merged into the first of them. last_id is the last run that a row stands for,
-- and NULL if the run is never merged. transactions has the ids of those that wrote the merged runs' rows.
alter table dimload.runs add last_id bigint, add transactions bigint[];

-- The key's events from this ID up to the row's own only repeat a version, and are no later than it.
alter table dimload.events add covers bigint;

-- The sums of each job's loads, which would otherwise have to be taken from all of dimload.runs.
create table dimload.totals (
    name        text not null,
    -- 0 for the failures that no table is known for.
    table_id    integer not null,
    status      text not null,
    runs        bigint not null,
    seconds     double precision not null,
    new         bigint not null,
    changed     bigint not null,
    unchanged   bigint not null,
    overwritten bigint not null,
    deleted     bigint not null,
    rejected    bigint not null,
    primary key (name, table_id, status)
);

insert into dimload.totals
select name, coalesce(table_id, 0), status, count(*), sum(seconds),
    sum(new), sum(changed), sum(unchanged), sum(overwritten), sum(deleted), sum(rejected)
from dimload.runs where kind in ('load', 'backfill', 'fact') group by 1, 2, 3;

-- The new table gets the owner and the grants of the old ones.
do $$
declare
    statement text;
begin
    for statement in
        select format('alter table dimload.totals owner to %s', relowner::regrole)
        from pg_class where oid = 'dimload.tables'::regclass and pg_get_userbyid(relowner) <> current_user
        union all
        select format('grant %s on dimload.totals to %s', privilege_type,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_class, aclexplode(relacl) where oid in ('dimload.tables'::regclass, 'dimload.runs'::regclass)
    loop
        execute statement;
    end loop;
end $$;
