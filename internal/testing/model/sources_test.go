package model

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/postgres"
)

// snapshot is what a source holds at a time.
type snapshot struct {
	at   instant
	rows []record
}

// sourceKind is a way to hand rows to a load.
type sourceKind struct {
	needs setting
	// live marks a table or a query.
	live  bool
	write func(*world, snapshot) source.Source
}

// sourceKinds ends with the default.
func sourceKinds() []sourceKind {
	return []sourceKind{
		{needs: fromTable, live: true, write: (*world).writeTable},
		{needs: fromQuery, live: true, write: (*world).writeQuery},
		{needs: fromFolder, write: (*world).writeFolder},
		{write: (*world).writeFile},
	}
}

func (w *world) sourceKind() sourceKind {
	return filter(sourceKinds(), func(kind sourceKind) bool { return w.settings.allow(kind.needs) })[0]
}

func (w *world) sourceColumns() []column {
	s := w.settings
	attributes := filter(s.attributes(), func(c column) bool { return c != city || !s[cityDropped] })
	markers := s.having(map[column]setting{changedAt: effectiveAt, operation: deletedWhen})
	columns := slices.Concat(s.keyColumns(), attributes, markers)
	if w.sourceKind().live {
		columns = append(columns, sequence)
	}
	return columns
}

// sourceLines returns the cells of each row, in the order of sourceColumns.
func (w *world) sourceLines(rows []record) [][]string {
	lines := make([][]string, len(rows))
	count := map[key]int{}
	for i, r := range rows {
		all := w.settings.spell(r)
		count[r.key]++
		all[sequence] = fmt.Sprint(count[r.key])
		for _, c := range w.sourceColumns() {
			lines[i] = append(lines[i], all[c])
		}
	}
	return lines
}

func (w *world) writeCSV(fileName string, header []string, lines [][]string) file.Source {
	text := strings.Join(header, ",") + "\n"
	for _, line := range lines {
		text += strings.Join(line, ",") + "\n"
	}
	path := filepath.Join(w.db.folder, fileName)
	must(os.WriteFile(path, []byte(text), 0o600))
	// A drop folder waits for a file that has only just been written.
	settled := time.Now().Add(-time.Hour)
	must(os.Chtimes(path, settled, settled))
	return file.Source{Path: path}
}

// writeLines is writeCSV, unless a key is emptyText, which only a source in memory keeps apart from NULL.
func (w *world) writeLines(fileName string, header []string, lines [][]string) source.Source {
	if w.settings.keyCells(0)[id] != emptyText {
		return w.writeCSV(fileName, header, lines)
	}
	rows := make([]row.Row, len(lines))
	for n, line := range lines {
		rows[n] = make(row.Row, len(line))
		for i, cell := range line {
			if cell != "" {
				rows[n][i] = row.Text(strings.TrimPrefix(cell, emptyText))
			}
		}
	}
	return source.Rows(header, rows...)
}

func (w *world) writeDated(prefix string, s snapshot) source.Source {
	fileName := prefix + s.at.time().In(w.settings.zone()).Format("2006-01-02_1504") + ".csv"
	return w.writeLines(fileName, w.namesOf(w.sourceColumns()), w.sourceLines(s.rows))
}

func (w *world) writeFile(s snapshot) source.Source { return w.writeDated("file_", s) }

const snapshotColumn = "taken"

// writeStack writes snapshots to one file, the newest first.
func (w *world) writeStack(snapshots []snapshot) source.Source {
	var lines [][]string
	for _, s := range slices.Backward(snapshots) {
		for _, line := range w.sourceLines(s.rows) {
			lines = append(lines, append(line, w.settings.local(s.at)))
		}
	}
	return w.writeLines("stack.csv", append(w.namesOf(w.sourceColumns()), snapshotColumn), lines)
}

func (w *world) writeFolder(s snapshot) source.Source {
	w.writeDated("drop_", s)
	w.folder[s.at] = s.rows
	return file.Folder{Source: file.Source{Path: filepath.Join(w.db.folder, "drop_"+file.DateMark+".csv")}}
}

// writeTable writes only the rows that differ, so that the others keep their transaction ids.
func (w *world) writeTable(s snapshot) source.Source {
	// The rows go in backwards, so that only order_by can put them in order.
	lines := w.sourceLines(s.rows)
	slices.Reverse(lines)
	if !w.sourceTableMade {
		w.exec("%s", w.createSourceTable())
		w.sourceTableMade, w.sourceRows = true, nil
	}
	isKept := func(line []string) bool {
		same := func(other []string) bool { return slices.Equal(line, other) }
		return len(filter(lines, same)) == len(filter(w.sourceRows, same))
	}
	isNew := func(line []string) bool { return !isKept(line) }
	var sql string
	for _, line := range filter(w.sourceRows, isNew) {
		sql += fmt.Sprintf("delete from src.people where (%s) is not distinct from %s;",
			strings.Join(w.namesOf(w.sourceColumns()), ", "), valuesOf(line))
	}
	w.writeSource(sql + insertInto("src.people", filter(lines, isNew)))
	w.sourceRows = lines
	return postgres.Source{Table: "src.people", OrderBy: w.orderBy()}
}

func (w *world) writeQuery(s snapshot) source.Source {
	w.writeTable(s)
	return postgres.Source{Query: "select * from src.people", OrderBy: w.orderBy()}
}

func (w *world) orderBy() []string {
	return chosen(w.settings, map[setting][]string{orderBy: {string(sequence)}})
}

func (w *world) createSourceTable() string {
	var parts []string
	for _, c := range w.sourceColumns() {
		sqlType := w.typeOf(c)
		if c == grade {
			sqlType = "bigint" // It has to hold a value that the dimension cannot.
		}
		parts = append(parts, w.nameOf(c)+" "+sqlType)
	}
	if w.settings[uniqueSource] {
		keyNames := strings.Join(w.namesOf(w.settings.keyColumns()), ", ")
		parts = append(parts, "unique nulls not distinct ("+keyNames+")")
	}
	return "drop table if exists src.people; create table src.people (" + strings.Join(parts, ", ") + ");"
}

// insertInto writes an INSERT of the test's own values, none of which has a quote.
func insertInto(table string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	rows := make([]string, len(lines))
	for i, line := range lines {
		rows[i] = valuesOf(line)
	}
	return "insert into " + table + " values " + strings.Join(rows, ", ") + ";"
}

func valuesOf(line []string) string {
	return strings.NewReplacer("''", "null", emptyText, "").Replace("('" + strings.Join(line, "', '") + "')")
}

// filtered applies the setting where.
func (w *world) filtered(from source.Source) source.Source {
	if !w.settings[where] {
		return from
	}
	mapping := derive.Mapping{Where: w.nameOf(grade) + " > 0"}
	from, err := mapping.Apply(from)
	must(err)
	return from
}
