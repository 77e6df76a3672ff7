-- Which facts each file of a drop folder had, so that a corrected file can take back those that it has lost.
create table dimload.file_keys (
    table_id integer not null references dimload.tables on delete cascade,
    -- The fact as the config names it, and the folder's place among its sources.
    loader   text not null,
    folder   integer not null,
    -- The name is empty for the facts that the table had before any file was noted here.
    name     text not null,
    -- A file has a row for each chunk of its keys, which count from 0.
    chunk    integer not null,
    at       timestamp not null,
    digest   text not null,
    -- Eight bytes for each key.
    hashes   bytea not null,
    primary key (table_id, loader, folder, name, chunk)
);
alter table dimload.file_keys alter hashes set storage external;

create index events_retracted on dimload.events (table_id) where kind = 14;

-- The new table gets the owner and the grants of the old ones.
do $$
declare
    statement text;
begin
    for statement in
        select format('alter table dimload.file_keys owner to %s', relowner::regrole)
        from pg_class where oid = 'dimload.tables'::regclass and pg_get_userbyid(relowner) <> current_user
        union all
        select format('grant %s on dimload.file_keys to %s', privilege_type,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_class, aclexplode(relacl) where oid = 'dimload.tables'::regclass
    loop
        execute statement;
    end loop;
end $$;
