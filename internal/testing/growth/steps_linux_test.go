package growth

// step is one command, on the tables that the steps before it have left.
type step struct {
	name string
	// before is SQL that the owner runs first. In it KEYS is the number of keys, and DEPTH their versions each.
	// There and in the command, FOLDER is one that both the server and dimload can use.
	before string
	// command is dimload's arguments. LAST stands for the latest run's ID.
	command string
	// ignoreNoise stops tracking the column noise, from this step on.
	ignoreNoise bool
	// small means that the job is the same at every size, so its work must hardly grow.
	// It may still scan the facts once, which have no index on their surrogate keys.
	small bool
	// deep means that the step makes the versions beyond a key's three, in a shape that has more.
	deep bool
}

const config = `
dimensions:
  dim:
    source: {table: src}
    key: [id]
    missing: close
    late: splice
    columns: {label: {change: overwrite}, noise: {change: history}}
facts:
  sales:
    source: {table: src_sales}
    key: [n]
    at: sold
    dimensions:
      dim_key: {dimension: dim, match: [id]}
`

// seedSQL makes the few rows from which stale statistics are taken.
const seedSQL = `
	create function people(low int, high int) returns table (id bigint, name text, amount int, noise int, label text)
		as $$ select i, 'Name ' || md5(i::text), i % 1000, 0, 'x' from generate_series(low, high) i $$ language sql;
	create function purchases(low int, high int) returns table (n bigint, id bigint, sold timestamp)
		as $$ select i, i, timestamp '2024-01-03' + i % 26 * interval '1 day' from generate_series(low, high) i $$
		language sql;
	create table src as select * from people(1, 200);
	create table src_sales as select * from purchases(1, 200);
	alter table src add primary key (id);
	alter table src_sales add primary key (n)`

// capped follows the commands that take the flag.
const capped = " --memory " + memoryCap

var steps = []step{
	{
		name: "load, all keys new", before: "insert into src select * from people(201, KEYS)",
		command: "load dim --at 2024-01-02" + capped,
	},
	{
		name: "backfill, stacked", deep: true,
		before: `copy (select id, name, amount, n as noise, label, timestamp '2024-01-02' + n * interval '1 minute' as taken
			from src, generate_series(1, DEPTH - 3) n order by n, id) to 'FOLDER/stacked.csv' csv header`,
		command: "backfill dim FOLDER/stacked.csv --snapshot-column taken" + capped,
	},
	{
		name: "load facts", before: "insert into src_sales select * from purchases(201, KEYS / 2)",
		command: "load sales" + capped,
	},
	{
		name: "load, all changed, facts move", before: "update src set amount = amount + 1",
		command: "load dim --at 2024-01-10" + capped,
	},
	{
		name: "load --dry-run", before: "update src set noise = 1, label = case when id % 10 = 0 then 'y' else 'x' end",
		command: "load dim --at 2024-01-20 --dry-run" + capped,
	},
	{name: "load, all changed again", command: "load dim --at 2024-01-20" + capped},

	{name: "changes --run", command: "changes dim --run LAST --csv"},
	{name: "changes --since", command: "changes dim --since 2024-01-15 --by-column"},
	{name: "history", command: "history dim --csv"},
	{name: "history --as-of", command: "history dim --as-of 2024-01-15 --json"},
	{name: "history of a key", command: "history dim 150", small: true},
	{name: "verify", command: "verify"},
	{name: "check", command: "check", small: true},
	{name: "migrate", command: "migrate", small: true},
	{name: "runs", command: "runs", small: true},
	{name: "init", command: "init src --config -"},

	{name: "load --full, nothing changed", command: "load dim --at 2024-01-21 --full" + capped},
	{name: "load facts again", command: "load sales --full" + capped},
	{
		name: "load, 100 changed", before: "update src set amount = -1 where id <= 100",
		command: "load dim --at 2024-01-22" + capped,
	},
	{name: "load --partial of 2 rows", command: "load dim --at 2024-01-23 --partial --source few.csv", small: true},
	{name: "changes --run of those", command: "changes dim --run LAST", small: true},
	// An undo scans the table once, for the versions that begin or end at its run's time.
	{name: "undo of those", command: "undo dim --yes"},
	{name: "correct", command: "correct dim 150 --from 2024-01-04 --set amount=7 --yes", small: true},
	{name: "undo of a correction", command: "undo dim --yes"},
	{name: "erase", command: "erase dim 160 --yes"},

	{
		name: "load, a tenth gone", before: "delete from src where id % 10 = 3; update src set amount = 0 where id % 10 = 4",
		command: "load dim --at 2024-01-25" + capped,
	},
	{name: "undo --since", command: "undo --since 2024-01-25 --yes" + capped},
	{
		name: "backfill, late",
		before: `copy (select id, name, amount + id % 2 as amount, noise, label from people(1, KEYS) where id <> 160)
			to 'FOLDER/2024-01-05.csv' csv header`,
		command: "backfill dim FOLDER/2024-01-05.csv" + capped,
	},
	{name: "undo --run of it", command: "undo dim --run LAST --yes" + capped},
	{
		name:    "verify --repair",
		before:  "update dim set end_date = '2024-01-11' where id % 3 = 0 and end_date = '2024-01-10'",
		command: "verify --repair --yes" + capped,
	},
	{name: "undo of a repair", command: "undo dim --yes" + capped},
	{
		name: "compact", before: "update dim set end_date = '2024-01-10' where end_date = '2024-01-11'",
		ignoreNoise: true, command: "compact dim --yes" + capped,
	},
	{name: "compact --before", command: "compact dim --before 2024-01-10 --yes" + capped},
}
