package model

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// These settings are never drawn at the start. A schemaStep turns them on.
const (
	phoneAdded   setting = "a new column"
	cityDropped  setting = "a column leaves the source and is optional"
	cityExcluded setting = "a column is excluded"
	cityWidened  setting = "a column widens"
)

// schemaStep changes the source's columns or the settings, and then loads.
type schemaStep struct {
	change setting
	load   loadStep
}

func drawSchemaChange(d *drawer) step {
	change := pick(d, phoneAdded, phoneAdded, phoneAdded, cityDropped, cityExcluded, cityWidened,
		withPrevious, withCurrent, withVersion, withFlag, masked, masked)
	return schemaStep{change: change, load: drawLoad(d).(loadStep)}
}

func (c schemaStep) simpler() []step {
	all := []step{c.load}
	for _, load := range c.load.simpler() {
		all = append(all, schemaStep{change: c.change, load: load.(loadStep)})
	}
	return all
}

func (c schemaStep) run(w *world) {
	s := w.settings
	ofCity := c.change == cityDropped || c.change == cityExcluded || c.change == cityWidened
	// A drop folder's old files would keep the old columns.
	if !w.loaded || s[c.change] || s[fromFolder] || ofCity && !s[withCity] {
		c.load.run(w)
		return
	}
	w.log("change: %s", c.change)
	s[c.change] = true
	w.sourceTableMade = false
	if c.change == cityWidened {
		w.retyped[city] = "varchar(40)"
	}
	if c.change == cityExcluded {
		for k := range w.model {
			w.model[k].untidy = true
		}
	}
	c.load.addsColumn = c.change == phoneAdded
	if !c.load.once(w) {
		w.log("the change is taken back")
		delete(s, c.change)
		w.sourceTableMade = false
	}
}

// renameStep renames something with ALTER TABLE, and in the settings and the source.
type renameStep struct {
	// what is a column, or else "table", "schema" or "fact table".
	what column
}

func drawRename(d *drawer) step {
	return renameStep{what: pick(d, "table", "table", "schema", "fact table", id, id, region, grade, name, changedAt)}
}

func (r renameStep) run(w *world) {
	s := w.settings
	switch {
	case !w.loaded:
		return
	case r.what == "table":
		w.exec("alter table %s rename to %s_2", w.tableName(), w.table)
		w.table += "_2"
	case r.what == "schema" && w.schema != "moved":
		w.exec("create schema moved; alter table %s set schema moved", w.tableName())
		w.schema = "moved"
	case r.what == "fact table" && len(w.facts) > 0:
		w.exec("alter table dw.%s rename to %[1]s_2", w.factTable)
		w.factTable += "_2"
	case slices.Contains(w.sourceColumns(), r.what) && !s[fromFolder]:
		renamed := "z_" + w.nameOf(r.what)
		w.exec("alter table %s rename %s to %s", w.tableName(), w.nameOf(r.what), renamed)
		w.renamed[r.what] = renamed
		w.sourceTableMade = false
	default:
		return
	}
	w.log("rename the %s", r.what)
}

// rewriteStep makes PostgreSQL write the table anew, perhaps with another type for its key.
type rewriteStep struct{ retype bool }

func drawRewrite(d *drawer) step { return rewriteStep{retype: d.chance(60)} }

func (r rewriteStep) run(w *world) {
	if !w.loaded {
		return
	}
	if !r.retype {
		w.log("vacuum full")
		w.exec("vacuum full %s", w.tableName())
		return
	}
	w.retyped[id] = "text"
	if w.settings[integerKey] {
		w.retyped[id] = "bigint"
	}
	w.log("the key becomes %s", w.retyped[id])
	w.exec("alter table %s alter %s type %s", w.tableName(), w.nameOf(id), w.retyped[id])
	w.sourceTableMade = false
}

// removeStep deletes one key's versions by hand, or empties the table.
type removeStep struct {
	key key
	all bool
}

func drawRemoval(d *drawer) step {
	return removeStep{key: key(d.IntN(int(sourceKeys))), all: d.chance(30)}
}

func (r removeStep) run(w *world) {
	// Facts would be left dangling, which is the user's to mend.
	if !w.loaded || len(w.facts) > 0 || len(w.stored.lines()) == 0 {
		return
	}
	// A key that a corrected file has withdrawn gets no placeholder, even once its versions are gone.
	if w.settings[unmatchedInfer] && len(w.model[r.key].withdrawn) > 0 {
		return
	}
	own := w.stored.versions[r.key]
	if r.all || len(own) == len(w.stored.lines()) {
		w.log("empty the table")
		w.exec("truncate %s", w.tableName())
		for k, m := range w.model {
			w.model[k] = keyModel{erasedAt: m.erasedAt, mentioned: m.mentioned}
		}
		w.runs = nil
	} else if len(own) > 0 {
		w.log("delete the versions of %v", r.key)
		surrogateKey, _, _ := w.settings.boundColumns()
		for _, v := range own {
			w.exec("delete from %s where %s = '%s'", w.tableName(), surrogateKey, v.surrogateKey)
		}
		m := &w.model[r.key]
		left := keyModel{erasedAt: m.erasedAt, mentioned: true, wasRemoved: true}
		if w.settings[missingClose] || w.settings[deletedWhen] {
			left.giveUp("deletes and absences belong to no version, so they may or may not be forgotten")
			for _, seen := range m.sightings {
				seen.rows = filter(seen.rows, func(r record) bool { return r.deleted })
				left.sightings = append(left.sightings, seen)
			}
		}
		*m = left
	}
	w.read()
}

// restoreStep dumps the database, drops all that is in it, and restores it.
type restoreStep struct{}

func drawRestore(*drawer) step { return restoreStep{} }

// postgresPrograms returns the folder of programs that are known to match the server, or "".
func postgresPrograms() string { return os.Getenv("DIMLOAD_PG_BIN") }

func (restoreStep) run(w *world) {
	if !w.loaded || postgresPrograms() == "" {
		return
	}
	w.log("dump and restore")
	dump := w.runProgram("pg_dump", nil, "--format=custom", "--compress=0")
	w.exec("drop schema if exists dw, moved, src, dimload cascade")
	w.runProgram("pg_restore", dump, "--single-transaction")
	w.db.pool.Reset()
}

func (w *world) runProgram(program string, input []byte, args ...string) []byte {
	command := exec.CommandContext(w.ctx, filepath.Join(postgresPrograms(), program), append(args, "-d", w.db.url)...)
	var complaints bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		fail("dump and restore", "%s: %v: %s", program, err, &complaints)
	}
	return output
}
