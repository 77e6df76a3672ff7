package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dimload/dimload/internal/testing/pgtest"
)

func TestMain(m *testing.M) {
	testscript.Main(pgtest.Wrap(m), map[string]func(){"dimload": main})
}

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// runScripts runs the .txtar files in dir, each with an empty database in
// DIMLOAD_TARGET and with these commands beside testscript's own:
//
//	exits STATUS ARG...   run dimload; a failure must leave the tables as they were
//	load DAY ARG...       load at that day of January 2024; doing it again must change nothing
//	write FILE LINE...    write a file
//	dim SETTING...        write a config whose dimension, dim, reads in.csv with the key id
//	sql STATEMENTS        run SQL
//	await CONDITION       wait until another session, in pg_stat_activity, meets it
//	rows QUERY ROW...     check a query's rows: cells joined by |, and ~ for NULL
//	versions VERSION...   check dim's history, each version as "id v start-day end-day"
func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup:               setup,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": command(exits), "load": command(loadTwice), "dim": command(writeConfig), "await": command(await),
			"write":    command(func(s script, args []string) { s.write(args[0], args[1:]) }),
			"sql":      command(func(s script, args []string) { s.query(args[0]) }),
			"rows":     command(func(s script, args []string) { s.expect(s.query(args[0]), args[1:]) }),
			"versions": command(func(s script, args []string) { s.expect(s.query(versionsQuery), args) }),
		},
	})
}

const versionsQuery = `select concat_ws(' ', id, coalesce(v::text, '~'), extract(doy from start_date),
	case when end_date = '9999-12-31' then 'open' else extract(doy from end_date)::text end)
	from dim order by id, start_date, end_date, dim_key`

func setup(env *testscript.Env) error {
	t := env.T().(testing.TB)
	newDatabase := pgtest.URL
	if strings.Contains(t.Name(), "/capture") {
		newDatabase = pgtest.Logical
	}
	url := newDatabase(t)
	env.Values["t"], env.Values["url"] = t, url
	// Without this, each script would download its own into its state folder.
	programs, err := pgtest.Programs()
	if err != nil {
		return err
	}
	// A private server that root starts cannot reach the script's own folder.
	state, err := os.MkdirTemp("", "dimload-state-")
	if err != nil {
		return err
	}
	env.Defer(func() { _ = os.RemoveAll(state) })
	env.Setenv("DIMLOAD_TARGET", url)
	env.Setenv("DIMLOAD_STATE_DIR", state)
	env.Setenv("DIMLOAD_PG_BIN", programs)
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return os.Chmod(state, 0o711)
}

type script struct{ *testscript.TestScript }

func command(run func(script, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(script{ts}, args)
	}
}

func (s script) query(sql string) []string {
	return pgtest.Query(s.Value("t").(testing.TB), s.Value("url").(string), sql)
}

// tables returns every row outside dimload's own schema.
func (s script) tables() []string {
	return s.query(`select query_to_xml(format('select row(t.*)::text from %I.%I t order by 1', schemaname, tablename), false, false, '')
		from pg_tables where schemaname not in ('pg_catalog', 'information_schema', 'dimload') order by schemaname, tablename`)
}

func (s script) expect(got, want []string) {
	if !slices.Equal(got, want) {
		s.Fatalf("got  %q\nwant %q", got, want)
	}
}

func (s script) write(name string, lines []string) {
	s.Check(os.WriteFile(s.MkAbs(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

func exits(s script, args []string) {
	before, status := s.tables(), 0
	err := s.Exec("dimload", args[1:]...)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		status, err = exit.ExitCode(), nil
	}
	s.Check(err)
	if strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status %d, want %s", status, args[0])
	}
	if status != 0 {
		s.expect(s.tables(), before)
	}
}

func loadTwice(s script, args []string) {
	args = append([]string{"load", "--at", fmt.Sprintf("2024-01-%02s", args[0])}, args[1:]...)
	s.Check(s.Exec("dimload", args...))
	stdout, stderr, loaded := s.ReadFile("stdout"), s.ReadFile("stderr"), s.tables()
	s.Check(s.Exec("dimload", args...))
	s.expect(s.tables(), loaded)
	fmt.Fprint(s.Stdout(), stdout)
	fmt.Fprint(s.Stderr(), stderr)
}

func writeConfig(s script, settings []string) {
	lines := []string{"dimensions:", "  dim:", "    <<: {source: {file: in.csv}, key: id}"}
	for _, setting := range settings {
		lines = append(lines, "    "+setting)
	}
	s.write("dimload.yaml", lines)
}

func await(s script, args []string) {
	query := "select from pg_stat_activity where datname = current_database() and " + args[0]
	for deadline := time.Now().Add(time.Minute); len(s.query(query)) == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("no session has %s", args[0])
		}
	}
}
