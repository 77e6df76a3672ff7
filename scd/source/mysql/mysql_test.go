//go:build mysql

package mysql_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/mysql"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer runs a server on a socket, in New York's time, and returns its URL and a
// connection after setup has run. It is MariaDB, unless DIMLOAD_TEST_MYSQLD names MySQL's program.
func startServer(t testing.TB, setup string) (string, *sql.DB) {
	t.Helper()
	dir := t.TempDir()
	me, err := user.Current()
	check(t, err)
	socket := filepath.Join(dir, "socket")
	options := []string{"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(dir, "data")}
	program, installer := os.Getenv("DIMLOAD_TEST_MYSQLD"), "mariadb-install-db"
	var installing string
	if program != "" {
		installer, installing = program, "--initialize-insecure"
		options = append(options, "--mysqlx=off")
	} else {
		program, _ = exec.LookPath("mariadbd")
		program, installing = cmp.Or(program, "/usr/sbin/mariadbd"), "--auth-root-authentication-method=normal"
		options = append(options, "--innodb-log-file-size=16M")
	}
	if out, err := exec.CommandContext(t.Context(), installer, append(options, installing)...).CombinedOutput(); err != nil {
		t.Fatalf("%v; install mariadb-server\n%s", err, out)
	}
	server := exec.CommandContext(t.Context(), program, append(options, "--skip-networking", "--socket="+socket)...)
	server.Env = append(os.Environ(), "TZ=EST5EDT,M3.2.0,M11.1.0")
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the context has killed it
	db, err := sql.Open("mysql", "root@unix("+socket+")/?multiStatements=true")
	check(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil && db.PingContext(t.Context()) == nil {
			break
		}
	}
	_, err = db.ExecContext(t.Context(), "create database hr; use hr; set sql_mode = '', time_zone = '+09:00'; "+setup)
	check(t, err)
	return "mariadb://root@/hr?socket=" + socket, db
}

func read(t *testing.T, s source.Source, req source.Request) (source.Info, []string) {
	t.Helper()
	r, err := s.Open(t.Context(), req)
	check(t, err)
	defer r.Close()
	var rows []string
	for {
		values, err := r.Next()
		if bad, ok := errors.AsType[*source.BadRow](err); ok {
			rows = append(rows, fmt.Sprintf("bad %d %s (%s): %.22s", r.Line(), bad.Column, bad.Row[0], bad.Reason))
			continue
		} else if errors.Is(err, io.EOF) {
			return r.Info(), rows
		}
		check(t, err)
		rows = append(rows, values.String())
	}
}

// endless has more rows than the buffers of a connection hold.
const endless = "select repeat(a.n, 100) as n from digits a, digits b, digits c, digits d, digits e, digits f"

func TestMariaDB(t *testing.T) {
	// Each is a MySQL type and value, then PostgreSQL's.
	samples := [][4]string{
		{"tinyint(1)", "2", "smallint", "2"},
		{"int(5) zerofill", "7", "bigint", "7"},
		{"bigint", "-9223372036854775808", "bigint", "-9223372036854775808"},
		{"bigint unsigned", "18446744073709551615", "numeric(20,0)", "18446744073709551615"},
		{"decimal(30,3)", "123456789012345678901234567.89", "numeric(30,3)", "123456789012345678901234567.890"},
		{"decimal(4,4) unsigned", "0.1234", "numeric(4,4)", "0.1234"},
		{"float", "1234567.5", "real", "1.2345675e+06"},
		{"double", "0.1e0 + 0.2e0", "double precision", "0.30000000000000004"},
		{"bit(9)", "257", "numeric(20,0)", "257"},
		{"datetime(6)", "'2024-01-10 08:30:00.25'", "timestamp without time zone", "2024-01-10 08:30:00.25"},
		{"timestamp", "'2024-01-10 08:30:00'", "timestamp with time zone", "2024-01-09 23:30:00+00"},
		{"time", "'-30:15:00'", "interval", "-30:15:00"},
		{"varchar(9) charset latin1", "' Zoë '", "text", " Zoë "},
		{"text charset utf8mb4", "'😀'", "text", "😀"},
		{"char(3)", "''", "text", ""},
		{"enum('a', 'b')", "'b'", "text", "b"},
		{"blob", "x'00ff'", "bytea", `\x00ff`},
		{"date", "null", "date", "NULL"},
	}
	var columns, values, wantTypes, wantValues []string
	for i, s := range samples {
		columns, values = append(columns, fmt.Sprintf("c%d %s", i, s[0])), append(values, s[1])
		wantTypes, wantValues = append(wantTypes, s[2]), append(wantValues, s[3])
	}
	url, db := startServer(t, "create table kinds ("+strings.Join(columns, ", ")+"); insert into kinds values ("+strings.Join(values, ", ")+");"+
		"create table digits (n int); insert into digits values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);"+
		"create table `odd``staff` (id int primary key, `e mail` varchar(9) unique, born date, seen timestamp null);"+
		"insert into `odd``staff` values (1, 'a', '0000-00-00', '2024-01-01 09:00'), (2, 'b', '1990-01-31', '2024-01-02 09:00'), (3, 'c', '1990-00-31', null)")
	expect := func(t *testing.T, got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}

	t.Run("values are exact", func(t *testing.T) {
		info, rows := read(t, mysql.Source{URL: url, Table: "hr.kinds"}, source.Request{})
		var types []string
		for _, c := range info.Columns {
			types = append(types, c.Type.Name)
		}
		expect(t, types, wantTypes...)
		expect(t, rows, strings.Join(wantValues, ", "))
	})
	t.Run("zero dates are bad rows", func(t *testing.T) {
		info, rows := read(t, mysql.Source{URL: url, Table: "odd`staff"}, source.Request{})
		expect(t, rows, "bad 1 born (1): 0000-00-00 is a zero o", "2, b, 1990-01-31, 2024-01-02 00:00:00+00", "bad 3 born (3): 1990-00-31 is a zero o")
		if fmt.Sprint(info.Unique) != "[[id]]" || !info.Live || info.Ordered {
			t.Errorf("%+v", info)
		}
	})
	t.Run("watermark, skip and order", func(t *testing.T) {
		staff := mysql.Source{URL: url, Table: "odd`staff", Filter: "id > 0 -- all?", OrderBy: []string{"e mail desc"}}
		info, rows := read(t, since{staff, "seen", "2024-01-02 00:00:00+00"}, source.Request{
			Skip: func(name string) bool { return name == "born" },
		})
		expect(t, rows, "3, c, NULL, NULL", "2, b, NULL, 2024-01-02 00:00:00+00")
		if !info.Ordered {
			t.Errorf("%+v", info)
		}
	})
	t.Run("query", func(t *testing.T) {
		_, rows := read(t, mysql.Source{URL: url, Query: "select id, id / 8 as part, nullif(cast(born as char), '0000-00-00') as born from `odd``staff` where id = 1;"}, source.Request{})
		expect(t, rows, "1, 0.1250, NULL")
	})
	t.Run("a read may be given up", func(t *testing.T) {
		r, err := mysql.Source{URL: url, Query: endless}.Open(t.Context(), source.Request{})
		check(t, err)
		_, err = r.Next()
		check(t, errors.Join(err, r.Close()))
	})
	exec := func(t *testing.T, sql string) {
		t.Helper()
		_, err := db.ExecContext(t.Context(), sql)
		check(t, err)
	}
	t.Run("a query has the server's zone, and instants stay exact", func(t *testing.T) {
		// New York's clocks show 01:30 at both of the last two.
		exec(t, `set time_zone = '+00:00'; create table times (id int, ts timestamp(6) null);
			insert into times values (0, 0), (1, '2024-02-01 02:00:00.25'), (2, '2024-11-03 05:30'), (3, '2024-11-03 06:30')`)
		const query = "select id, ts, date(ts) as day from times"
		repeated := []string{"2, 2024-11-03 05:30:00+00, 2024-11-03", "3, 2024-11-03 06:30:00+00, 2024-11-03"}
		_, rows := read(t, mysql.Source{URL: url + "&time_zone=UTC", Query: query + " where id > 1"}, source.Request{})
		expect(t, rows, repeated...)
		if os.Getenv("DIMLOAD_TEST_MYSQLD") != "" {
			repeated = []string{"bad 3 ts (2): the server's clocks sh", "bad 4 ts (3): the server's clocks sh"}
		}
		_, rows = read(t, mysql.Source{URL: url, Query: query}, source.Request{})
		expect(t, rows, append([]string{"bad 1 ts (0): 0000-00-00 00:00:00 is", "1, 2024-02-01 02:00:00.25+00, 2024-01-31"}, repeated...)...)
		_, rows = read(t, since{mysql.Source{URL: url, Table: "times"}, "ts", "2024-11-03 06:00:00"}, source.Request{})
		expect(t, rows, "3, 2024-11-03 06:30:00+00")
	})
	t.Run("a list is read in one snapshot, and its other keys after it", func(t *testing.T) {
		exec(t, "create table near (id int, v text); create table far (id int, v text); insert into far values (1, 'A'), (2, 'A')")
		req := source.Request{Shared: new(source.Shared), Key: [][]string{{"id"}}, Tracking: &source.Tracking{Watermark: []string{"id"}}}
		defer req.Shared.Close()
		_, rows := read(t, mysql.Source{URL: url, Table: "near"}, req)
		expect(t, rows)
		exec(t, "insert into near values (1, 'A'); delete from far where id = 1")
		r, err := since{mysql.Source{URL: url, Table: "far"}, "id", "2"}.Open(t.Context(), req)
		check(t, err)
		defer r.Close()
		cursor := r.Info().Cursor
		for _, extent := range []source.Extent{source.Recent, source.OtherKeys, source.Audit} {
			cursor.Select(source.Since{Watermark: "2"}, extent)
			for values, err := r.Next(); err == nil; values, err = r.Next() {
				rows = append(rows, fmt.Sprint(values[0], " ", values[1], " ", cursor.Behind()))
			}
		}
		expect(t, rows, "2 A false", "1 NULL false", "1 A true", "2 A false")
		if reaches, err := cursor.Reaches("3"); reaches || err != nil {
			t.Errorf("the watermark reaches 3 (%v)", err)
		}
	})
	t.Run("tied rows have one rank", func(t *testing.T) {
		exec(t, "create table ranked (n int, s varchar(9)); insert into ranked values (1, 'a'), (1, 'A'), (1, 'b'), (2, 'b'), (null, 'b')")
		r, err := mysql.Source{URL: url, Table: "ranked", OrderBy: []string{"s", "n desc"}}.Open(t.Context(), source.Request{})
		check(t, err)
		defer r.Close()
		var ranks []string
		for _, err := r.Next(); err == nil; _, err = r.Next() {
			ranks = append(ranks, fmt.Sprint(source.RankOf(r)))
		}
		expect(t, ranks, "1", "1", "2", "3", "4")
	})
	t.Run("the server's time limit is lifted", func(t *testing.T) {
		limit := "max_statement_time"
		if os.Getenv("DIMLOAD_TEST_MYSQLD") != "" {
			limit = "max_execution_time"
		}
		exec(t, "set global "+limit+" = 100000")
		_, rows := read(t, mysql.Source{URL: url, Query: "select @@" + limit + " = 0 as lifted"}, source.Request{})
		expect(t, rows, "1")
	})
	t.Run("a held lock and a lost connection are retryable", func(t *testing.T) {
		exec(t, "lock tables kinds write")
		_, err := mysql.Source{URL: url, Table: "kinds"}.Open(t.Context(), source.Request{LockTimeout: time.Second})
		exec(t, "unlock tables")
		if !pg.Retryable(err) {
			t.Errorf("under a lock: %v", err)
		}
		r, err := mysql.Source{URL: url, Query: "select connection_id() as own, e.* from (" + endless + ") e"}.Open(t.Context(), source.Request{})
		check(t, err)
		defer r.Close()
		values, err := r.Next()
		check(t, err)
		exec(t, "kill "+values[0].String())
		for err == nil {
			_, err = r.Next()
		}
		if source.Ended(err) || !pg.Retryable(err) {
			t.Errorf("after a kill: %v", err)
		}
	})
	t.Run("errors", func(t *testing.T) {
		for want, s := range map[string]mysql.Source{
			"doesn't exist":     {URL: url, Table: "typo"},
			"order_by":          {URL: url, Table: "kinds", OrderBy: []string{"typo"}},
			"password is wrong": {URL: strings.Replace(url, "root@", "root:hunter@", 1), Table: "kinds"},
		} {
			if _, err := s.Open(t.Context(), source.Request{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || pg.Retryable(err) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	url, _ := startServer(b, `create table t (id bigint primary key) as select seq as id, concat('First', seq % 4096) a, concat('Last', seq) b,
		concat('user', seq, '@example.com') c, concat('+1-555-', seq) d, concat(seq % 9999, ' High Street') e, concat('City', seq % 5000) f,
		concat('S', seq % 50) g, lpad(seq % 99999, 5, '0') h, 'consumer' i, cast(seq % 100000 / 4 as decimal(12,2)) j,
		date '2010-01-01' + interval seq % 5000 day k from seq_1_to_1000000`)
	for _, rows := range []int64{1000, 1_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				r, err := mysql.Source{URL: url, Table: "t", Filter: fmt.Sprint("id <= ", rows)}.Open(b.Context(), source.Request{})
				for err == nil {
					_, err = r.Next()
				}
				if !errors.Is(err, io.EOF) || r.Line() != rows {
					b.Fatal(err)
				}
				check(b, r.Close())
			}
		})
	}
}

// since is a source that is read from a watermark on.
type since struct {
	source.Source
	column, value string
}

func (s since) Open(ctx context.Context, req source.Request) (source.Reader, error) {
	req.Tracking = &source.Tracking{Watermark: []string{s.column}}
	r, err := s.Source.Open(ctx, req)
	if err == nil {
		r.Info().Cursor.Select(source.Since{Watermark: s.value}, source.Recent)
	}
	return r, err
}
