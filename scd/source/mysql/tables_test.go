//go:build mysql

package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source/mysql"
)

func TestTablesComeWithTheirPrimaryKeys(t *testing.T) {
	url, _ := startServer(t, `create table pair (x int, y int, primary key (y, x));
		create table log (line text); create view recent as select * from log`)
	tables, err := mysql.Tables(t.Context(), url)
	check(t, err)
	var got []string
	for _, table := range tables {
		got = append(got, fmt.Sprint(table.Name, " ", table.Visible, " ", table.PrimaryKey))
	}
	if want := "log true [], pair true [y x]"; strings.Join(got, ", ") != want {
		t.Fatalf("got %q, want %s", got, want)
	}
}
