package scd_test

import (
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/source"
)

func (b *bench) checkAll() error {
	b.Helper()
	target, err := b.CheckTarget(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	d := b.dim
	d.Sources = []source.Source{src}
	return errors.Join(append(target.Faults, b.Check(b.Context(), d).Faults...)...)
}

func TestCheckNamesTheGrantsThatALoadNeeds(t *testing.T) {
	owner := newBench(t)
	role := "checker_" + owner.query("select current_database()")[0]
	owner.exec(fmt.Sprintf("create role %s; create table src (id int, v text); insert into src values (1, 'A')", role))
	t.Cleanup(func() { owner.exec(fmt.Sprintf("drop owned by %s; drop role %[1]s", role)) })
	loader := benchAt(t, pgtest.With(owner.URL(), "role="+role))
	loader.says(loader.checkAll(), "create on database", "permission denied for table src", "create on schema public")

	owner.once(1, src)
	owner.exec("grant select on src to " + role + "; update src set v = 'B'")
	err := loader.checkAll()
	loader.says(err, "grant usage on schema dimload", "grant select, insert, update on table public.dim", "dim_dim_key_seq")
	for _, grant := range regexp.MustCompile(`(?m)run: (grant .*)$`).FindAllStringSubmatch(err.Error(), -1) {
		owner.exec(grant[1])
	}
	if err := loader.checkAll(); err != nil {
		t.Fatal(err)
	}
	loader.counts(loader.once(2, src).Counts, scd.Counts{Read: 1, Changed: 1})

	owner.exec("alter table src add w text")
	loader.says(loader.checkAll(), "public.dim must be altered", "dimload migrate")
}
