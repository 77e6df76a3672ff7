-- How far each captured table has taken its source's log.
create table dimload.captures (
    table_id   integer primary key references dimload.tables on delete cascade,
    -- The dimension, as the config names it.
    name       text not null,
    slot       text not null,
    -- The source cluster's system identifier.
    system     text not null,
    -- The table has every change that was committed before this position.
    lsn        pg_lsn not null,
    -- The end of the source's log, when it was last looked at.
    source_lsn pg_lsn not null,
    -- When the table last had all that was committed.
    as_of      timestamptz not null,
    -- What the last load knew: the source's table and columns, and its snapshot.
    state      jsonb not null
);

-- The new table gets the owner and the grants of the old ones.
do $$
declare
    statement text;
begin
    for statement in
        select format('alter table dimload.captures owner to %s', relowner::regrole)
        from pg_class where oid = 'dimload.tables'::regclass and pg_get_userbyid(relowner) <> current_user
        union all
        select format('grant %s on dimload.captures to %s', privilege_type,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_class, aclexplode(relacl) where oid = 'dimload.tables'::regclass
    loop
        execute statement;
    end loop;
end $$;
