//go:build mysql

package mysql_test

import (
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

	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/mysql"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startServer runs MariaDB on a socket, away from UTC, and returns its URL after setup has run.
func startServer(t testing.TB, setup string) string {
	t.Helper()
	dir := t.TempDir()
	me, err := user.Current()
	check(t, err)
	socket := filepath.Join(dir, "socket")
	options := []string{"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(dir, "data"), "--innodb-log-file-size=16M"}
	if out, err := exec.CommandContext(t.Context(), "mariadb-install-db", append(options, "--auth-root-authentication-method=normal")...).CombinedOutput(); err != nil {
		t.Fatalf("%v; install mariadb-server\n%s", err, out)
	}
	program, err := exec.LookPath("mariadbd")
	if err != nil {
		program = "/usr/sbin/mariadbd"
	}
	server := exec.CommandContext(t.Context(), program, append(options, "--skip-networking", "--socket="+socket, "--default-time-zone=+09:00")...)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the context has killed it
	db, err := sql.Open("mysql", "root@unix("+socket+")/?multiStatements=true")
	check(t, err)
	defer db.Close()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil && db.PingContext(t.Context()) == nil {
			break
		}
	}
	_, err = db.ExecContext(t.Context(), "create database hr; use hr; set sql_mode = ''; "+setup)
	check(t, err)
	return "mariadb://root@/hr?socket=" + socket
}

func read(t *testing.T, s mysql.Source, req source.Request) (source.Info, []string) {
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
	url := startServer(t, "create table kinds ("+strings.Join(columns, ", ")+"); insert into kinds values ("+strings.Join(values, ", ")+");"+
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
		if fmt.Sprint(info.Unique) != "[[id]]" || !info.Live || info.Ordered || info.Partial {
			t.Errorf("%+v", info)
		}
	})
	t.Run("watermark, skip and order", func(t *testing.T) {
		info, rows := read(t, mysql.Source{URL: url, Table: "odd`staff", Filter: "id > 0 -- all?", OrderBy: []string{"e mail desc"}}, source.Request{
			Since: &source.Since{Column: "seen", Value: "2024-01-02 00:00:00+00"}, Skip: func(name string) bool { return name == "born" },
		})
		expect(t, rows, "3, c, NULL, NULL", "2, b, NULL, 2024-01-02 00:00:00+00")
		if !info.Ordered || !info.Partial {
			t.Errorf("%+v", info)
		}
	})
	t.Run("query", func(t *testing.T) {
		_, rows := read(t, mysql.Source{URL: url, Query: "select id, id / 8 as part, nullif(born, '0000-00-00') as born from `odd``staff` where id = 1;"}, source.Request{})
		expect(t, rows, "1, 0.1250, NULL")
	})
	t.Run("a read may be given up", func(t *testing.T) {
		r, err := mysql.Source{URL: url, Table: "seq_1_to_99999999999"}.Open(t.Context(), source.Request{})
		check(t, err)
		_, err = r.Next()
		check(t, errors.Join(err, r.Close()))
	})
	t.Run("errors", func(t *testing.T) {
		for want, s := range map[string]mysql.Source{
			"doesn't exist": {URL: url, Table: "typo"},
			"order_by":      {URL: url, Table: "kinds", OrderBy: []string{"typo"}},
			"Access denied": {URL: strings.Replace(url, "root@", "root:hunter@", 1), Table: "kinds"},
		} {
			if _, err := s.Open(t.Context(), source.Request{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	url := startServer(b, `create table t (id bigint primary key) as select seq as id, concat('First', seq % 4096) a, concat('Last', seq) b,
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
