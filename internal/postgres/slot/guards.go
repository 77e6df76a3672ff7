package slot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
)

// generatedVersion is the first major version whose log can have generated columns.
const generatedVersion = 18

// Needs is what a dimension asks of a table's log.
type Needs struct {
	// Key has the columns that the dimension's key is made from, and Wanted all that it reads.
	Key, Wanted []string
	// UnlimitedWAL accepts a slot that can fill the server's disk.
	UnlimitedWAL bool
}

// Check returns all that stands in the way of capturing the table, each with its remedy.
func (s *Source) Check(needs Needs) error {
	faults := s.serverFaults(needs)
	if s.Table.Kind != "r" && s.Table.Kind != "p" {
		faults = append(faults, fmt.Errorf("%s is no table, so the log has none of its changes; "+
			"capture the tables behind it, or remove `capture`", s.Table))
		return errors.Join(faults...)
	}
	for _, member := range s.Members {
		faults = append(faults, s.memberFault(member, needs))
	}
	for _, column := range s.Columns {
		faults = append(faults, s.columnFault(column, needs))
	}
	return errors.Join(append(faults, s.publicationFault(needs))...)
}

func (s *Source) serverFaults(needs Needs) (faults []error) {
	add := func(applies bool, message string) {
		if applies {
			faults = append(faults, errors.New(message))
		}
	}
	add(s.Standby, "the source is a standby; `capture: log` needs the primary's URL")
	add(s.WALLevel != "logical", "the source's wal_level is "+s.WALLevel+", and `capture: log` needs logical; "+
		"run this and restart the server: alter system set wal_level = logical")
	add(s.UnlimitedWAL && !needs.UnlimitedWAL, "the source's max_slot_wal_keep_size is unlimited, "+
		"so a slot that is not read could fill its disk; "+
		"set the source's unlimited_wal to true to accept that, or run: "+
		"alter system set max_slot_wal_keep_size = '10GB'; select pg_reload_conf()")
	add(!s.MayReplicate, "the role may not read the source's log; have a superuser run: "+
		"alter role "+pg.Quote(s.Role)+" replication")
	add(!s.Slot.Exists && s.FreeSlots < 1, "the source has no room for another replication slot; drop one, "+
		"or run this with a higher number and restart the server: alter system set max_replication_slots = 20")
	return faults
}

func (s *Source) memberFault(m Member, needs Needs) error {
	needed := slices.Concat(needs.Key, s.RowIdentity())
	switch {
	case m.Kind == "f":
		return fmt.Errorf("the partition %s is a foreign table, whose changes are not in the log; "+
			"remove `capture`", m.SQL)
	case !m.Logged:
		return fmt.Errorf("%s is unlogged, so the log has none of its changes; "+
			"run: alter table %[1]s set logged", m.SQL)
	case m.Inherited:
		return fmt.Errorf("%s has children by inheritance, which the log takes for other tables; "+
			"remove `capture`", m.SQL)
	case m.Kind == "p" && len(m.PrimaryKey) == 0:
		return fmt.Errorf("%s has no primary key, so a new partition would have no replica identity, and its updates "+
			"would fail once it is published; run this, with the columns that it is partitioned by: "+
			"alter table %[1]s add primary key (%s)", m.SQL, quoteAll(needs.Key))
	case m.Full:
		return nil
	case len(m.Identity) == 0:
		return fmt.Errorf("%s has no replica identity, so its updates and deletes would fail once it is published; "+
			"give it a primary key, or run: %s", m.SQL, s.FullIdentitySQL(m))
	case len(Lacking(needed, m.Identity)) > 0:
		return fmt.Errorf("the replica identity of %s lacks %s, so the log would not say which key a delete closes; "+
			"run: %s", m.SQL, quoteAll(Lacking(needed, m.Identity)), s.FullIdentitySQL(m))
	}
	return nil
}

// FullIdentitySQL has the log give a member's whole old rows. A publication that lists columns must
// cease to, or the table's updates and deletes would fail.
func (s *Source) FullIdentitySQL(m Member) string {
	sql := "alter table " + m.SQL + " replica identity full"
	if s.Publication.Listed {
		return s.republishSQL() + "; " + sql
	}
	return sql
}

func (s *Source) republishSQL() string {
	return fmt.Sprintf("alter publication %s drop table %s; alter publication %[1]s add table %[2]s", s.Name, s.Members[0].SQL)
}

// canLog reports whether the server can put a column in the log.
func (s *Source) canLog(c Column) bool {
	return c.Generated == "" || c.Generated == "s" && s.Version >= generatedVersion
}

func (s *Source) columnFault(c Column, needs Needs) error {
	// A server that could log generated columns refuses to update a table whose identity has one that it does not.
	identifies := slices.ContainsFunc(s.Members, func(m Member) bool {
		return slices.Contains(m.Identity, c.Name) || m.Full && s.Version >= generatedVersion
	})
	name, table := pg.Quote(c.Name), s.Members[0].SQL
	switch {
	case s.canLog(c):
		return nil
	case identifies:
		return fmt.Errorf("the replica identity of %s has the generated column %s, which the log lacks; "+
			"make a unique index of other columns, "+
			"and run: alter table %[1]s replica identity using index ITS_NAME", table, name)
	case slices.Contains(needs.Wanted, c.Name):
		return fmt.Errorf("%s has the generated column %s, which the log lacks; "+
			"exclude it, and perhaps compute it under another name with `expr`, "+
			"or run: alter table %[1]s alter %[2]s drop expression", table, name)
	}
	return nil
}

// publicationFault checks a publication that someone else may have made or changed.
func (s *Source) publicationFault(needs Needs) error {
	p, table := s.Publication, s.Members[0].SQL
	hasGenerated := slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Generated != "" && s.canLog(c) })
	leftOut := func(c Column) bool {
		return s.canLog(c) && slices.Contains(needs.Wanted, c.Name) && !slices.Contains(p.Columns, c.Name)
	}
	// No list covers a whole row, not even one of all the columns.
	unlisted := func(m Member) bool { return m.Kind != "p" && (m.Full || len(Lacking(m.Identity, p.Columns)) > 0) }
	switch {
	case p.OID == 0:
		return nil
	case !p.Whole || hasGenerated && !p.Generated:
		return fmt.Errorf("the publication %s leaves changes out; "+
			"run: alter publication %[1]s set (%s)", s.Name, s.options())
	case p.HasTable && (p.Filtered || slices.ContainsFunc(s.Columns, leftOut)):
		return fmt.Errorf("the publication %s leaves out rows or columns of %s; run: %s", s.Name, table, s.republishSQL())
	case p.Listed && slices.ContainsFunc(s.Members, unlisted):
		return fmt.Errorf("the updates and deletes of %s fail, since the columns that the publication %s lists "+
			"do not cover its replica identity; choose a smaller one, or run: %s", table, s.Name, s.republishSQL())
	}
	return nil
}

// Lacking returns the needed names that are not among some, each once.
func Lacking(needed, among []string) (lacking []string) {
	for _, name := range needed {
		if !slices.Contains(among, name) && !slices.Contains(lacking, name) {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pg.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
