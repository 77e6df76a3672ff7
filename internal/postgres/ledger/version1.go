package ledger

// A run that only reads cannot migrate the schema. It reads version 1 through these,
// which work out what the second migration would store.
const (
	linksV1 = `(select t.id as table_id, coalesce(stored.oid, named.oid) as relation
		from dimload.tables t
		left join pg_catalog.pg_namespace n on n.nspname = t.schema_name
		left join pg_catalog.pg_class named on named.relnamespace = n.oid and named.relname = t.table_name
		left join pg_catalog.pg_class stored on stored.oid = nullif(split_part(t.state ->> 'storage', '/', 1), '')::oid
			and (stored.relkind = 'p' or stored.relfilenode::text = split_part(t.state ->> 'storage', '/', 2))
			and exists (select from pg_catalog.pg_attribute
				where attrelid = stored.oid and attname = t.state -> 'witness' ->> 0))`

	// A dimension that another tool loads has no entry in version 1.
	tablesV1 = `(select *, null::jsonb as shape from dimload.tables
		union all select -dense_rank() over (order by dimension_schema, dimension_table)::int,
			dimension_schema, dimension_table, '{}', null
		from dimload.fact_references
		where (dimension_schema, dimension_table) not in (select schema_name, table_name from dimload.tables)
		group by dimension_schema, dimension_table)`

	referencesV1 = `(select f.id as table_id, d.id as dimension_id, r.*
		from dimload.fact_references r join dimload.tables f using (schema_name, table_name)
		join ` + tablesV1 + ` d on (d.schema_name, d.table_name) = (r.dimension_schema, r.dimension_table))`
)

// catalogSQL names the relations that say which entry is which table's.
type catalogSQL struct{ tables, links, references string }

func catalogOf(version int) catalogSQL {
	if version == 1 {
		return catalogSQL{tablesV1, linksV1, referencesV1}
	}
	return catalogSQL{"dimload.tables", "dimload.links", "dimload.fact_references"}
}
