package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse(filepath.Join("etc", DefaultFile), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func mustBuild(t *testing.T, text, name, path string) scd.Dimension {
	t.Helper()
	dim, err := mustParse(t, text).Dimension(name, path)
	if err != nil {
		t.Fatal(err)
	}
	return dim
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a config error with %q", err, want)
	}
}

func TestEveryFieldOfADimensionIsReachable(t *testing.T) {
	t.Setenv("HR_PASSWORD", "a:#c")
	got := mustBuild(t, `
timezone: Europe/Oslo
mask_key: 0123456789abcdef0123456789abcdef
dimensions:
  staff:
    source:
      table: hr.staff
      url: postgres://ann:${HR_PASSWORD}@hr/db
      filter: not temp
      order_by: seq
      watermark: changed
      look_back: 500
      full_every: 1.5d
    table: dw.staff
    key: id
    exclude: [secret]
    columns:
      pay: {type: "numeric(10,2)", previous: was, current: now, from: [salary, wage]}
      name: {mask: hash, change: overwrite, ignore_nulls: true, optional: true}
    duplicates: last
    missing: close
    max_missing: 500
    max_changed: 50%
    max_rejects: 3
    effective_at: changed
    deleted_when: {column: op, equals: 007}
    late: restate
    first_start: 1900-01-01
    new_columns: fill
    distribute_by: id
    views: true
    meta:
      {surrogate_key: sk, checksum: md5, start: since, end: until, open_end: null,
       current_flag: live, flag_values: [Y, N], version: v, like: dbt}
`, "staff", "")
	equal(t, got.Zone.String(), "Europe/Oslo")
	equal(t, got.FirstStart.Equal(time.Date(1900, 1, 1, 0, 0, 0, 0, got.Zone)), true)
	equal(t, got, scd.Dimension{
		Name: "staff", Table: "dw.staff", Key: []string{"id"}, Exclude: []string{"secret"},
		Sources: []source.Source{postgres.Source{
			URL: "postgres://ann:a:#c@hr/db", Table: "hr.staff", Filter: "not temp", OrderBy: []string{"seq"},
		}},
		Columns: []scd.Column{
			{Name: "pay", Type: "numeric(10,2)", Previous: "was", Current: "now", From: []string{"salary", "wage"}},
			{Name: "name", Mask: scd.MaskHash, Change: scd.ChangeOverwrite, IgnoreNulls: true, Optional: true},
		},
		Duplicates: scd.DuplicatesLast, Missing: scd.MissingClose, MaxMissing: "500", MaxChanged: "50%", MaxRejects: 3,
		EffectiveAt: "changed", DeletedWhen: scd.DeletedWhen{Column: "op", Equals: "007"}, Late: scd.LateRestate,
		FirstStart: got.FirstStart, Zone: got.Zone, NewColumns: scd.NewColumnsFill, DistributeBy: "id", Views: true,
		Watermark: scd.Watermark{Column: "changed", LookBack: "500"}, FullEvery: 36 * time.Hour,
		MaskKey: "0123456789abcdef0123456789abcdef",
		Meta: scd.Meta{
			SurrogateKey: "sk", Checksum: "md5", Start: "since", End: "until", OpenEnd: scd.OpenEndNull,
			CurrentFlag: "live", FlagValues: [2]string{"Y", "N"}, Version: "v", Like: "dbt",
		},
	})
	// Include rules out Exclude, so it takes a second config.
	got.Include = mustBuild(t, "dimensions: {d: {source: {file: f}, key: id, include: [a]}}", "d", "").Include
	for field, value := range reflect.ValueOf(got).Fields() {
		if value.IsZero() {
			t.Errorf("no setting reaches scd.Dimension.%s", field.Name)
		}
	}
}

func TestScalarsStayAsWritten(t *testing.T) {
	t.Setenv("OP", "D")
	for written, want := range map[string]string{
		"1": "1", "1.10": "1.10", "0x1F": "0x1F", "1_000": "1_000", "TRUE": "TRUE", "no": "no", "1e3": "1e3", "-1": "-1",
		`"null"`: "null", "!!str 01": "01", `'it''s'`: "it's", "${OP}": "D", "$${OP}": "${OP}", "$OP": "$OP", ">-\n        a\n        b": "a b",
	} {
		dim := mustBuild(t, "dimensions:\n  d:\n    source: {file: f}\n    key: id\n    deleted_when:\n      column: op\n      equals: "+written+"\n", "d", "")
		equal(t, dim.DeletedWhen.Equals, want)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	const text = `
x-snapshot: &snapshot {missing: close, max_rejects: 1, key: &key [id]}
x-lenient: &lenient {max_rejects: 9, duplicates: last}
dimensions:
  a:
    max_rejects: 2
    <<: *snapshot
    source: &source {file: a.csv}
  b:
    <<: [*snapshot, *lenient]
    source: [*source, {<<: *source, file: b.csv}]
    key: *key
`
	a, b := mustBuild(t, text, "a", ""), mustBuild(t, text, "b", "")
	equal(t, []int{a.MaxRejects, b.MaxRejects}, []int{2, 1})
	equal(t, a.Missing, scd.MissingClose)
	equal(t, b.Duplicates, scd.DuplicatesLast)
	equal(t, b.Sources, []source.Source{file.Source{Path: filepath.Join("etc", "a.csv")}, file.Source{Path: filepath.Join("etc", "b.csv")}})
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	const text = "---\n# staff\ndimensions:\n  d:\n    source: {file: Zoë.csv}\n    key: [id]\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{"\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16, "%YAML 1.2\n" + text + "...\n"} {
		equal(t, mustBuild(t, saved, "d", ""), mustBuild(t, text, "d", ""))
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	const head = "dimensions:\n  d:\n    key: id\n"
	const whole = head + "    source: {file: f}\n"
	for text, want := range map[string]string{
		whole + "    mising: close":                                 "line 5: dimensions.d.mising: unknown setting; did you mean missing?",
		whole + "    columns:\n      v: {zzz: 1}":                   "line 6: dimensions.d.columns.v.zzz: unknown setting; the known ones are type, from",
		whole + "    missing: shut":                                 `line 5: dimensions.d.missing: "shut" is not one of`,
		whole + "    columns:\n      v:\n        type: int(":        "line 7: dimensions.d.columns.v.type: ",
		whole + "    columns:\n      v: integer":                    "line 6: dimensions.d.columns.v: found a single value where",
		whole + "    max_rejects: many":                             `line 5: dimensions.d.max_rejects: found "many"; write a whole number`,
		whole + "    columns: {v: {optional: maybe}}":               "write true or false",
		whole + "    table: [a]":                                    "line 5: dimensions.d.table: found a list",
		whole + "    exclude: [a, null]":                            "line 5: dimensions.d.exclude.1: this item is empty",
		whole + "    first_start: soon":                             "line 5: dimensions.d.first_start: ",
		whole + "    schedule: nightly":                             "line 5: dimensions.d.schedule: bad schedule",
		whole + "    meta: {flag_values: [Y]}":                      "line 5: dimensions.d.meta.flag_values: write two values",
		whole + "    key: other":                                    "line 5: ",
		whole + "    table: *nowhere":                               "line 5: *nowhere has no anchor",
		whole + "    <<: 5":                                         "line 5: ",
		whole + "    table: ${NOT_SET}":                             "line 5: dimensions.d.table: the environment variable NOT_SET is not set",
		whole + "    table: ${NOT_SET:t}":                           "as in ${NOT_SET:-default}",
		whole + "timezone: Mars/Base":                               `line 5: timezone: "Mars/Base" is not a time zone`,
		whole + "timezone: Local":                                   "is not a time zone",
		whole + "---\ntarget: local":                                "line 6: a second YAML document",
		head:                                                        "line 2: dimensions.d: it needs a source",
		head + "    source: f.csv":                                  "line 4: dimensions.d.source: found a single value where",
		head + "    source: {url: x}":                               "it needs one of file, table and query",
		head + "    source: {file: f, table: t}":                    "it has file and table",
		head + "    source: {file: f, order_by: a}":                 "source.order_by: it does not apply to a file",
		head + "    source: {table: t, encoding: latin1}":           "source.encoding: it does not apply to a table",
		head + "    source: {file: f, encoding: runes}":             "line 4: dimensions.d.source: ",
		head + "    source: {table: t, url: 'oracle://db'}":         "line 4: dimensions.d.source.url: not a PostgreSQL URL",
		head + "    source: {query: q, filter: f}":                  "a query takes no filter",
		head + "    source: {table: t, look_back: 1h}":              "it needs a watermark",
		head + "    source: {table: t, url: ${HR_URL}}":             "line 4: not valid YAML",
		head + "    source: {file: in_{date}.csv}":                  "in quotes",
		head + "    source: [{table: t, watermark: w}, {table: u}]": "need the same watermark",
		"dimensions:\n  d:\n    source: {file: f}":                  "line 2: dimensions.d.key: ",
		"dimensions:\n  d:\n    source: {file: f}\n    key: a, b":   "as a list: [a, b]",
		"dimensions: [d]":                                           "line 1: dimensions: found a list",
		"# nothing":                                                 "it has no dimensions",
	} {
		t.Run(want, func(t *testing.T) {
			c, err := Parse(DefaultFile, []byte(text+"\n"))
			if err == nil {
				_, err = c.Jobs()
			}
			says(t, err, want)
		})
	}
}

func TestFaultsShowNoPassword(t *testing.T) {
	for _, text := range []string{
		"target: postgres://ann:hunter2@db/x\ntarjet: local",
		"target: \"postgres://ann:hunter2@db/x\ntimezone: UTC",
		"target:postgres://ann:hunter2@db/x\ntimezone: UTC",
		"postgres://ann:hunter2@db/x: local",
		"timezone: postgres://ann:hunter2@db/x",
		"timezone: host=db password=hunter2",
		"password: hunter2",
		"timezone: ${ZONE:hunter2}",
		"dimensions: {d: {max_rejects: 'postgres://db/x?password=hunter2'}}",
	} {
		c, err := Parse(DefaultFile, []byte(text))
		if err == nil {
			_, err = c.Zone()
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}

func TestAnUnsetVariableFailsOnlyWhatNeedsIt(t *testing.T) {
	t.Setenv("EMPTY", "")
	c := mustParse(t, `
target: ${NOT_SET}
dimensions:
  plain:
    source: {file: a.csv}
    key: id
    schedule: ${NOT_SET}
  remote:
    source: {table: t, url: "${EMPTY}"}
    key: id
`)
	jobs, err := c.Jobs("plain")
	if err != nil {
		t.Fatal(err)
	}
	_, err = jobs[0].Schedule()
	says(t, err, "line 7: dimensions.plain.schedule: the environment variable NOT_SET is not set")
	_, err = c.Jobs()
	says(t, err, "line 9: dimensions.remote.source.url: the environment variable EMPTY is empty")
	_, storedErr := c.Stored("remote")
	_, fileErr := c.Dimension("remote", "b.csv")
	equal(t, errors.Join(storedErr, fileErr), nil)
}

func TestTarget(t *testing.T) {
	t.Setenv("DIMLOAD_TARGET", "postgres://env")
	for text, want := range map[string]string{"": "postgres://env", "target: local": Local} {
		got, err := mustParse(t, text).TargetURL()
		equal(t, err, nil)
		equal(t, got, want)
	}
	t.Setenv("EMPTY", "")
	for _, text := range []string{"target:", `target: ""`, "target: ${EMPTY}", "target: ${NOT_SET}"} {
		_, err := mustParse(t, text).TargetURL()
		says(t, err, "target: local")
	}
	t.Setenv("DIMLOAD_TARGET", "")
	_, err := mustParse(t, "").TargetURL()
	says(t, err, "target: local")
}

func TestAFileInPlaceOfTheSource(t *testing.T) {
	const text = `
dimensions:
  export: {key: id, source: {file: "in/x_{date}.dat", format: csv, encoding: latin1, decimal: ",", exact: true}}
  live: {key: id, source: {table: t, watermark: changed}}
`
	settings := file.Source{Path: filepath.Join("etc", "in", "x_{date}.dat"), Format: "csv", Encoding: "latin1", Decimal: ",", Exact: true}
	equal(t, mustBuild(t, text, "export", "").Sources, []source.Source{file.Folder{Source: settings}})
	settings.Path = "other.dat"
	equal(t, mustBuild(t, text, "export", "other.dat").Sources, []source.Source{settings})
	settings.Path, settings.Format = "other.xlsx", ""
	equal(t, mustBuild(t, text, "export", "other.xlsx").Sources, []source.Source{settings})
	equal(t, mustBuild(t, text, "live", "other.csv").Watermark, scd.Watermark{})
}

func TestDefine(t *testing.T) {
	for _, test := range []struct {
		name, table string
		want        scd.Dimension
	}{
		{"", "dw.items", scd.Dimension{Name: "items", Table: "dw.items"}},
		{"dw.items", "", scd.Dimension{Name: "items", Table: "dw.items"}},
		{"parts", "dw.items", scd.Dimension{Name: "parts", Table: "dw.items"}},
		{"", "old.staff", scd.Dimension{Name: "staff", Table: "old.staff"}},
		{"", "dw.staff", scd.Dimension{Name: "staff", Table: "dw.staff", Exclude: []string{"secret"}}},
		{"staff", "", scd.Dimension{Name: "staff", Table: "dw.staff", Exclude: []string{"secret"}}},
	} {
		c := mustParse(t, "dimensions: {staff: {table: dw.staff, key: id, exclude: secret}}")
		name, defineErr := c.Define(test.name, test.table, []string{"k"})
		got, err := c.Stored(name)
		equal(t, errors.Join(defineErr, err), nil)
		test.want.Key, test.want.Zone = []string{"k"}, time.UTC
		equal(t, got, test.want)
	}
}
