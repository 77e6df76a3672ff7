package source_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/mysql"
)

// FuzzSettings reads a text as a term of order_by, and as parts of URLs. It connects to nothing.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"seq", "e mail  DESC", "desc", " asc", "p@ss/w?rd#", "keepalives=1&keepalives_idle=30", "?/=0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkOrder(t, text)
		checkPassword(t, text)
	})
}

func checkOrder(t *testing.T, term string) {
	order := source.ParseOrder(term)
	if !strings.Contains(term, order.Column) || order.Column == "" && term != "" {
		t.Errorf("%q names the column %q", term, order.Column)
	}
	column := strings.TrimSpace(term)
	for direction, descending := range map[string]bool{" asc": false, " desc": true, "  DESC": true} {
		got := source.ParseOrder(column + direction)
		if column != "" && got != (source.Order{Column: column, Descending: descending}) {
			t.Errorf("%q is %+v", column+direction, got)
		}
	}
}

// checkPassword checks that an encoded password is read whole, and that no error shows one, however it is written.
func checkPassword(t *testing.T, text string) {
	const secret = "hunter2"
	if strings.Contains(text, secret) || strings.Contains(text, "\x00") {
		return
	}
	password := text + secret
	encoded := url.UserPassword("ann", password).String()
	config, err := pg.Config("postgres://" + encoded + "@localhost/db")
	if err != nil || config.Password != password {
		t.Errorf("the password %q is not read from %s: %v", password, encoded, err)
	}
	if err := (mysql.Source{URL: "mysql://" + encoded + "@localhost/db", Table: "t"}).Validate(); err != nil {
		t.Errorf("the password %q is not read from %s: %v", password, encoded, err)
	}

	// Options that name a file would have it read.
	if strings.Contains(text, "%") || strings.Contains(text, "ssl") || strings.Contains(text, "file") {
		return
	}
	for _, rest := range []string{"ann:" + password + "@localhost/db", "ann:" + secret + "@localhost/db?" + text} {
		config, err := pg.Config("postgres://" + rest)
		shown := []string{}
		if err != nil {
			shown = append(shown, err.Error())
		} else {
			shown = append(shown, config.Host, config.User, config.Database)
			for name, value := range config.RuntimeParams {
				shown = append(shown, name, value)
			}
		}
		if err := (mysql.Source{URL: "mysql://" + rest, Table: "t"}).Validate(); err != nil {
			shown = append(shown, err.Error())
		}
		if strings.Contains(strings.Join(shown, " "), secret) {
			t.Errorf("%s would show its password in %q", rest, shown)
		}
	}
}
