package service

import (
	"crypto/rand"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/testing/pgtest"
	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/fact"
)

const warehouseConfig = `
dimensions:
  employees:
    source: {table: hr.employees}
    table: dw.employees
    key: [id]
    missing: close
    schedule: "@every 1s"
  staff:
    source: {file: staff.csv}
    table: dw.staff
    key: [id]
    max_rejects: 1
    columns: {id: {type: integer}, name: {change: overwrite}, pay: {type: integer}}
facts:
  shifts:
    source: {table: hr.shifts}
    table: dw.shifts
    key: [id]
    dimensions:
      employee_key: {dimension: employees, match: [employee], unmatched: infer}
    schedule: "@every 1s"
`

const sourceTables = `create schema hr; create table hr.employees (id int primary key, pay numeric);
	insert into hr.employees values (1, 10), (2, 20);
	create table hr.shifts (id int primary key, employee int); insert into hr.shifts values (1, 1)`

// exercise makes every kind of write, and every read of the page. direct reaches
// the same database as its owner.
func exercise(t *testing.T, s *site, direct string) {
	s.start().await("GET /api/jobs/employees", `"new":2`)
	s.await("GET /api/jobs/shifts", `"new":1`)
	s.expect("GET /", 200, "fact of employees")
	s.expect("GET /jobs/shifts", 200, "Fact of")
	expectRows(t, direct, "select pay from dw.shifts join dw.employees on employee_key = employees_key", "10")
	pgtest.Exec(t, direct, "update hr.employees set pay = 11 where id = 1; delete from hr.employees where id = 2")
	s.await("GET /api/jobs/employees", `"deleted":1`)
	expectRows(t, direct, "select id, pay, end_date = '9999-12-31' from dw.employees order by id, start_date", "1|10|f 1|11|t 2|20|f")

	s.load("staff", 200)
	s.write("staff.csv", "id,name,pay\n1,Anne,150\n2,Bo,plenty\n")
	s.load("staff", 200)
	const ann = "select name, pay from dw.staff where id = 1 order by start_date"
	expectRows(t, direct, ann, "Anne|100 Anne|150")
	rejected := pgtest.Query(t, direct, "select run_id from dimload.rejects")[0]
	s.expect("GET /jobs/staff/runs/"+rejected, 200, "plenty")
	s.expect("GET /jobs/staff/history?key=1", 200, "<mark><bdi>150")
	s.expect("GET /metrics", 200, "dimload_target_up 1")

	warehouse, dim := open(t, s.target), s.dimension("staff")
	_, err := warehouse.Undo(t.Context(), dim, scd.UndoOptions{})
	check(t, err)
	expectRows(t, direct, ann, "Ann|100")

	s.write("staff.csv", "day,id,name,pay\n2020-01-01,1,Ann,80\n2021-01-01,1,Ann,90\n")
	_, err = warehouse.BackfillStacked(t.Context(), dim, "day", scd.Options{})
	check(t, err)
	expectRows(t, direct, ann, "Ann|80 Ann|90 Ann|100")

	_, err = warehouse.Erase(t.Context(), dim, []string{"1"}, scd.EraseOptions{})
	check(t, err)
	expectRows(t, direct, ann, "")
	expectRows(t, direct, "select error from dimload.runs where status <> 'ok'", "")
}

func TestTheDocumentedGrantsSuffice(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/operations.md")
	check(t, err)
	grants := regexp.MustCompile("(?s)```sql\n(GRANT.*?)```").FindSubmatch(manual)[1]

	owner := pgtest.URL(t)
	address, err := url.Parse(owner)
	check(t, err)
	role, database := "loader_"+strings.ToLower(rand.Text()[:8]), address.Path[1:]
	address.User = url.UserPassword(role, "secret")
	pgtest.Exec(t, owner, sourceTables+"; create role "+role+" login password 'secret'; revoke all on database "+database+" from public")
	t.Cleanup(func() { pgtest.Exec(t, owner, "drop owned by "+role+"; drop role "+role) })

	s := newSite(t, owner, warehouseConfig)
	_, err = open(t, owner).Migrate(t.Context(), []scd.Dimension{s.dimension("employees"), s.dimension("staff")}, true)
	check(t, err)
	setup, err := s.read()
	check(t, err)
	shifts, err := setup.Config.Fact("shifts", "")
	check(t, err)
	_, err = fact.Migrate(t.Context(), open(t, owner), shifts, true)
	check(t, err)
	pgtest.Exec(t, owner, strings.NewReplacer("loader", role, "warehouse", database).Replace(string(grants)))
	s.target = address.String()
	exercise(t, s, owner)
}
