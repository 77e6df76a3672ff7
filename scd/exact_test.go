package scd_test

import (
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source/file"
)

var valueSeed = flag.Int("values", 1, "the seed of TestEveryTypeIsExact")

// Patterns for values, of which some do not fit.
const (
	anyText    = `[a-cé",\\{]{1,3}|[a-c]|[ab]{62,65}|é{31,33}`
	anyWhole   = `-?[1-9][0-9]{0,3}|[0-9]{1,3}(\.[05])?|[1-9][0-9]{4,20}|0[0-9]{2}|x1`
	anyDecimal = `-?[1-9][0-9]{0,8}(\.[0-9]{1,2}|\.[0-9]{4,6}|e-?[1-4])?|0\.[1-9]{30}`
	anyDay     = `20[0-9]{2}-0[1-9]-[0-3][1-9]`
	anyClock   = `[0-2][0-9]:[0-5][0-9]:[0-6][0-9](\.[0-9]{1,2}|\.[1-9]{5,8})?`
	anyMoment  = anyDay + `( ` + anyClock + `(\+02)?)?|today|03/04/24`
	anyCoord   = `(-?[1-9][0-9]?(\.[1-9]{1,3})?|0\.[1-9]{25})`
	anyPoint   = `\(` + anyCoord + `,-?[1-9]\)`
)

// Conditions that the stored value v says what the written text w does.
const (
	sameText   = `v::text = w`
	sameNumber = `v::text::numeric = w::numeric`
	sameValue  = `v = w::TYPE`
	// sameDigits holds if each number that was written is in v, in any order.
	sameDigits = `numbers(w) <@ numbers(v::text)`
	sameMoment = `exact_seconds(v::text) = exact_seconds(w)`
	sameBounds = `isempty(v) or exact_seconds(lower(v)::text) = exact_seconds(substring(w from '\[([^,]*),'))`
)

const exactOracles = `
	create function numbers(text) returns numeric[] language sql as $$
		select array(select m[1]::numeric from regexp_matches($1, '-?[0-9]+\.?[0-9]*', 'g') m) $$;
	create function exact_seconds(text) returns numeric language sql as $$
		select coalesce((substring($1 from '^\d+-\d+-\d+')::date - date '2000-01-01') * 86400::numeric, 0)
			+ coalesce(c[1]::int * 3600 + c[2]::int * 60 + c[3]::numeric - coalesce(c[4]::int, 0) * 3600, 0)
		from (select regexp_match($1, '(\d+):(\d+):([\d.]+)(\+\d+)?') c) s where $1 ~ '^\d+[-:]' $$`

// exactTypes has, for each built-in type, a pattern of values and the condition that one was stored exactly.
var exactTypes = map[string][2]string{
	"text": {anyText, sameText}, "varchar(2)": {anyText, sameText}, "char(2)": {anyText, sameText},
	"name": {anyText, sameText}, `"char"`: {anyText, sameText}, "refcursor": {anyText, sameText},
	"bool":  {`t|f|true|No|[012]|x`, sameValue},
	"uuid":  {`([0-9a-fA-F]{4}-?){7}[0-9a-f]{3,4}`, sameValue},
	"bytea": {`\\x([0-9a-fA-F]{2}){1,3}[0a]?|abc|\\001`, sameValue},

	"int2": {anyWhole, sameNumber}, "int4": {anyWhole, sameNumber}, "int8": {anyWhole, sameNumber},
	"oid": {anyWhole, sameNumber}, "xid": {anyWhole, sameNumber}, "xid8": {anyWhole, sameNumber}, "cid": {anyWhole, sameNumber},
	"numeric": {anyDecimal, sameNumber}, "numeric(6,2)": {anyDecimal, sameNumber}, "float8": {anyDecimal, sameNumber},
	"float4": {anyDecimal, sameNumber + ` or round(v::float8::text::numeric, scale(w::numeric)) = w::numeric`},
	"money":  {anyDecimal, `v::numeric = w::numeric`},

	"date": {anyMoment, sameMoment + ` or v::text || ' 00:00:00+02' = w`}, "timestamp": {anyMoment, sameMoment},
	"timestamp(1)": {anyMoment, sameMoment}, "timestamptz": {anyMoment, sameMoment},
	"time": {anyClock + `(\+02)?|now|` + anyMoment, sameMoment}, "time(1)": {anyClock, sameMoment},
	"timetz": {anyClock + `(\+02| CST)?`, sameMoment + ` and w !~ 'CST'`},
	"interval": {`-?[1-9](\.5|\.[1-9]{2}|\.[1-9]{7}|,5)?( (year|month|day|hour|second)s)?`, `
		extract(epoch from justify_interval(v) - extract(year from justify_interval(v)) * interval '5.25 days') =
			split_part(w, ' ', 1)::numeric * case split_part(w, ' ', 2) when 'years' then 31104000
				when 'months' then 2592000 when 'days' then 86400 when 'hours' then 3600 when 'seconds' then 1 end`},
	"interval(0)": {anyClock, `extract(epoch from v) = exact_seconds(w)`},

	"bit(3)": {`[01]{2,4}`, sameText}, "varbit(3)": {`[012]{2,4}`, sameText},
	"inet": {`10\.[12][0-9]{0,2}\.0\.1(/[1-3][0-9])?|::0?[a-fA-F]`, sameValue}, "cidr": {`10\.[0-9]\.0\.0/(8|16)`, sameValue},
	"macaddr": {`[0-9a-g]{2}([-:]0[1B]){5}|08002b010203`, sameValue}, "macaddr8": {`([0-9a-g]{2}:){7}01`, sameValue},
	"pg_lsn": {`[0-9a-f]{1,9}/0?1`, sameValue},

	"json":  {`\{"a": ?1\.0?, ?"[ab]": ?[12]\}`, sameText},
	"jsonb": {`\{"a": ?1\.50?, ?"[ab]": ?[23]\}|\{`, sameDigits},
	"xml":   {`<a>[x<]{1,2}</a>`, sameText}, "jsonpath": {`\$\.a\[[0-9]\]( \? \(@ > 1\.[1-9]{20}\))?|\$\$`, sameDigits},
	"tsvector": {`ab:[1-9][0-9]{0,5}( c)?`, sameDigits}, "tsquery": {`a (&|<[1-9][0-9]{0,5}>) b`, sameDigits},

	"point": {anyPoint, sameDigits}, "lseg": {`\[` + anyPoint + `,\(7,7\)\]`, sameDigits},
	"box": {anyPoint + `,\(7,7\)`, sameDigits}, "circle": {`<` + anyPoint + `,2>`, sameDigits},
	"path": {`\[` + anyPoint + `,\(7,7\)\]`, sameDigits}, "polygon": {`\(` + anyPoint + `,\(7,7\)\)`, sameDigits},
	"line": {`\{` + anyCoord + `,1,` + anyCoord + `\}`, sameDigits},

	"int4range": {`\[(` + anyWhole + `),\)`, sameDigits}, "int8range": {`\[(` + anyWhole + `),\)`, sameDigits},
	"numrange":       {`\[` + anyCoord + `,100\)`, sameDigits},
	"int4multirange": {`\{\[(` + anyWhole + `),\)\}`, sameDigits}, "int8multirange": {`\{\[(` + anyWhole + `),\)\}`, sameDigits},
	"nummultirange": {`\{\[` + anyCoord + `,100\)\}`, sameDigits},
	"daterange":     {`\[(` + anyDay + `( 08:30)?|today),\)`, `'[' || lower(v) || ',)' = w`},
	"tsrange":       {`\[(` + anyMoment + `),\)`, sameBounds}, "tstzrange": {`\[(` + anyMoment + `),\)`, sameBounds},
	"datemultirange": {`\{\[(` + anyDay + `( 08:30)?|today),\)\}`, sameText},
	"tsmultirange":   {`\{\[(` + anyMoment + `),\)\}`, sameBounds}, "tstzmultirange": {`\{\[(` + anyMoment + `),\)\}`, sameBounds},

	"tid": {`\(-?[1-9][0-9]{0,11},[1-9][0-9]{0,5}\)`, sameText}, "int2vector": {`[1-9][0-9]{0,5} 1`, sameText},
	"oidvector": {`-?[1-9][0-9]{0,10} 1`, sameText}, "aclitem": {`=[rwz]/pg_monitor`, sameText},
	"pg_snapshot": {`1[0-9]:2[0-9]:(19)?`, sameText}, "txid_snapshot": {`1[0-9]:2[0-9]:(19)?`, sameText},
	"regclass": {`pg_class|nothing|no\.thing`, sameText}, "regtype": {`date|nothing|numeric\(3\)`, sameText},
	"regproc": {`now|abs|nothing`, sameText}, "regprocedure": {`now\(\)|now`, sameText},
	"regoper": {`\|/|\+`, sameText}, "regoperator": {`\+\(integer,integer\)|\+`, sameText},
	"regrole": {`pg_monitor|nobody`, sameText}, "regnamespace": {`public|nothing`, sameText},
	"regcollation": {`"C"|nothing`, sameText}, "regconfig": {`simple|nothing`, sameText},
	"regdictionary": {`simple|nothing`, sameText},
}

func csvOf(t testing.TB, records [][]string) file.Source {
	t.Helper()
	var text strings.Builder
	path := filepath.Join(t.TempDir(), "in.csv")
	if err := csv.NewWriter(&text).WriteAll(records); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return file.Source{Path: path}
}

// TestEveryTypeIsExact loads random values from a file, alone and within arrays.
// Each must be stored equal to what was written, or be rejected with its line.
func TestEveryTypeIsExact(t *testing.T) {
	const count = 24
	b := newBench(t)
	b.exec(exactOracles)
	var listed []string
	for sql, kind := range exactTypes {
		listed = append(listed, "'"+sql+"'::regtype")
		records := [][]string{{"id", "w", "scalar", "list"}}
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
		for i := range count {
			w := rapid.StringMatching(kind[0]).Example(*valueSeed*count + i)
			records = append(records, []string{fmt.Sprint(2 * i), w, w, ""}, []string{fmt.Sprint(2*i + 1), w, "", `{"` + quote.Replace(w) + `"}`})
		}
		table := fmt.Sprint("t", len(listed))
		b.dim = scd.Dimension{Name: table, Key: []string{"id"}, MaxRejects: 2 * count, Columns: []scd.Column{
			{Name: "scalar", Type: sql}, {Name: "list", Type: sql + "[]"},
		}}
		result, err := b.try(scd.Options{}, csvOf(t, records))
		if err != nil || result.New == 0 || result.New+result.Rejected != 2*count {
			t.Errorf("%s: %+v, %v", sql, result.Counts, err)
			continue
		}
		wrong := b.query(fmt.Sprintf(`
			select w, v::text from (select w, scalar v from %s where id::int %% 2 = 0
				union all select w, list[1] from %[1]s where id::int %% 2 = 1) s where (%s) is not true
			union all select 'the reject of line ' || line, cells::text from dimload.rejects
			where run_id = %d and (cells->>'id')::int + 2 <> line`, table, strings.ReplaceAll(kind[1], "TYPE", sql), result.RunID))
		if wrong != nil {
			t.Errorf("%s: written and stored differ: %q", sql, wrong)
		}
	}
	// The types without arrays are the server's own, and take no input.
	b.expect(`select typname from pg_type where typnamespace = 'pg_catalog'::regnamespace and typtype in ('b', 'r', 'm')
		and typarray <> 0 and typname <> 'gtsvector' and oid not in (` + strings.Join(listed, ", ") + `)`)
}

func TestSpellingsOfTheServersTypes(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{
		{Name: "m", Type: "money"}, {Name: "t", Type: "time"}, {Name: "i", Type: "interval"}, {Name: "d", Type: "date[]"},
	}
	from := csvOf(t, [][]string{
		{"id", "m", "t", "i", "d"},
		{"1", "1.012,50", "2:30 PM", "1 day, 2:03:04", "{03/04/2024, NULL}"},
		{"2", "-$5", "24:00", "P1DT1.5H", "{}"},
	})
	from.Decimal, from.DateFormat = ",", "DD/MM/YYYY"
	b.load(1, from)
	b.expect("select m::numeric, t, i, d from dim order by id",
		"1012.50|14:30:00|1 day 02:03:04|{2024-04-03,NULL}", "-5.00|24:00:00|1 day 01:30:00|{}")
}

func TestMinutesAndSecondsAreNoHours(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Type: "interval minute to second"}}
	b.load(1, rows("id,v", "1,1:30", "2,-4:05", "3,1:02:03"))
	b.expect("select v from dim order by id", "00:01:30", "-00:04:05", "01:02:03")
}

func TestADomainsChecksMakeBadRows(t *testing.T) {
	b := newBench(t)
	b.exec(`create domain positive as integer not null check (value > 0); create type mood as enum ('ok');
		create table dim (dim_key bigint, id text, v positive, m mood, start_date timestamp, end_date timestamp);
		create table src (id text, v integer, m text);
		insert into src values ('1', 5, 'ok'), ('2', -3, 'ok'), ('3', null, 'ok'), ('4', 1, 'sad')`)
	b.refuses(1, src, "row 2", "column v", "positive_check")
	b.dim.MaxRejects = 3
	b.counts(b.load(1, src), scd.Counts{Read: 4, New: 1, Rejected: 3})
	b.counts(b.load(2, rows("id,v,m", "1,5.0,ok", "2,-3,ok", "3,,ok")), scd.Counts{Read: 3, Unchanged: 1, Rejected: 2})
}

func TestADomainInTheSettingsIsReadAsItsBaseType(t *testing.T) {
	b := newBench(t)
	b.exec("create domain price as numeric(6,2) check (value > 0)")
	b.dim.Columns, b.dim.MaxRejects = []scd.Column{{Name: "v", Type: "price"}}, 2
	b.once(1, rows("id,v", "1,1 200", "2,1.5055", "3,0"))
	b.has("1 1200.00 1 open")
}

func TestTextThatTheTargetsEncodingLacksIsABadRow(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	name := pgtest.Query(t, url, "select current_database()")[0]
	pgtest.Exec(t, url, "create database "+name+"_latin template template0 encoding 'LATIN1' locale 'C'")
	t.Cleanup(func() { pgtest.Exec(t, url, "drop database "+name+"_latin with (force)") })
	b := benchAt(t, strings.Replace(url, name, name+"_latin", 1))
	from := rows("id,v", "1,Zoë", "2,5 €", "€,x")
	b.refuses(1, from, "line 2", "LATIN1")
	b.dim.MaxRejects = 2
	b.load(1, from)
	b.has("1 Zoë 1 open")
	if got := b.query("select cells->>'v' from dimload.rejects"); !slices.Contains(got, "5 <U+20AC>") {
		t.Errorf("the rejects have %q", got)
	}
}
