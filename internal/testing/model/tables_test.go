package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// tables is what the dimension and the fact table hold.
type tables struct {
	versions [allKeys]versions
	// unknownRow is the surrogate key of the row that stands for no key, if there is one.
	unknownRow string
	facts      map[int]storedFact
}

type storedFact struct{ amount, pointer string }

// version is a row of the dimension.
type version struct {
	surrogateKey string
	start, end   instant
	cells        cells
}

func (v version) held() bool { return v.start < v.end }

func (v version) isPlaceholder() bool { return v.cells[grade] == "" }

// versions are one key's, in the order of time.
type versions []version

func (all versions) show(columns []column) string {
	var texts []string
	for _, v := range all {
		texts = append(texts, fmt.Sprintf("%.6s:%s[%v,%v)", v.surrogateKey, v.cells.show(columns), v.start, v.end))
	}
	return strings.Join(texts, " ")
}

// shownColumns are all but the key and the checksum.
func (s settings) shownColumns() []column {
	return append(s.attributes(), s.having(map[column]setting{
		changedAt: effectiveAt, previousGrade: withPrevious, currentGrade: withCurrent,
		versionNumber: withVersion, currentFlag: withFlag,
	})...)
}

// lines returns each version with all of its values. A nil receiver has none.
func (t *tables) lines() []string {
	if t == nil {
		return nil
	}
	var lines []string
	for _, all := range t.versions {
		for _, v := range all {
			lines = append(lines, fmt.Sprint(v))
		}
	}
	return lines
}

// history is lines without the checksums and the derived columns, which a load may renew and not count as a change.
func (t *tables) history(s settings) []string {
	var lines []string
	for _, all := range cmp.Or(t, &tables{}).versions {
		lines = append(lines, all.show(append(s.attributes(), changedAt)))
	}
	return lines
}

func (t *tables) equal(other *tables) bool {
	if t == nil || other == nil {
		return t == other
	}
	return slices.Equal(t.lines(), other.lines()) && maps.Equal(t.facts, other.facts)
}

// read fills w.stored from the database, and writes what has changed to the transcript.
func (w *world) read() {
	rows, exists := w.selectAll(w.tableName())
	if !exists {
		w.stored = nil
		return
	}
	now := &tables{facts: map[int]storedFact{}}
	for _, row := range rows {
		w.addVersion(now, row)
	}
	before, columns := cmp.Or(w.stored, &tables{}), w.settings.shownColumns()
	for k, all := range now.versions {
		slices.SortFunc(all, inTimeOrder)
		shown := all.show(columns)
		if shown != before.versions[k].show(columns) {
			w.log("    %v is %s", key(k), cmp.Or(shown, "gone"))
		}
	}
	if len(w.facts) > 0 {
		rows, _ = w.selectAll("dw." + w.factTable)
		for _, row := range rows {
			number, err := strconv.Atoi(row["number"])
			must(err)
			if _, repeated := now.facts[number]; repeated {
				fail("fact rows", "the fact %d is there twice", number)
			}
			now.facts[number] = storedFact{amount: row["amount"], pointer: row["person_key"]}
		}
	}
	w.stored = now
}

func inTimeOrder(a, b version) int {
	return cmp.Or(
		cmp.Compare(a.start, b.start),
		cmp.Compare(a.end, b.end),
		cmp.Compare(len(a.surrogateKey), len(b.surrogateKey)),
		cmp.Compare(a.surrogateKey, b.surrogateKey),
	)
}

func (w *world) addVersion(to *tables, row map[string]string) {
	s := w.settings
	surrogateKey, start, end := s.boundColumns()
	v := version{surrogateKey: row[surrogateKey], cells: cells{}}
	v.start, v.end = parseInstant(row[start], s.boundsZone()), parseInstant(row[end], s.boundsZone())
	if row[w.nameOf(id)] == "" && row[w.nameOf(region)] == "" {
		if to.unknownRow != "" || !s[likeDbt] && v.surrogateKey != "0" {
			fail("keys", "a row with no key has the surrogate key %s", v.surrogateKey)
		}
		to.unknownRow = v.surrogateKey
		return
	}
	for _, c := range slices.Concat(s.keyColumns(), s.shownColumns(), []column{"checksum"}) {
		if value := row[w.nameOf(c)]; value != "" {
			v.cells[c] = unmasked(value)
		}
	}
	if v.cells[changedAt] != "" {
		v.cells[changedAt] = parseInstant(v.cells[changedAt], s.zone()).String()
	}
	for k := range allKeys {
		if s.keyCells(k).show(s.keyColumns()) == v.cells.show(s.keyColumns()) {
			to.versions[k] = append(to.versions[k], v)
			return
		}
	}
	fail("keys", "no source had the key of %v", row)
}

// selectAll returns a table's rows as text by column name, without their NULLs.
func (w *world) selectAll(table string) (rows []map[string]string, exists bool) {
	sql := "select to_json(t) from " + table + " t"
	results, err := w.db.conn.PgConn().Exec(w.ctx, sql).ReadAll()
	const undefinedTable = "42P01"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == undefinedTable {
		return nil, false
	}
	must(err)
	for _, encoded := range results[0].Rows {
		var values map[string]json.RawMessage
		must(json.Unmarshal(encoded[0], &values))
		row := map[string]string{}
		for columnName, value := range values {
			if string(value) != "null" {
				row[columnName] = cmp.Or(string(bytes.Trim(value, `"`)), emptyText)
			}
		}
		rows = append(rows, row)
	}
	return rows, true
}
