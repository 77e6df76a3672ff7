package pg

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// setting is a value that a transaction gives to one of the server's settings.
// It is always local, so that a pool's other clients never see it.
type setting struct {
	name, value string
	// since is the first major version that has it.
	since int
}

// valueSettings make a value read and print the same on every server.
var valueSettings = []setting{
	{name: "timezone", value: "UTC"},
	{name: "datestyle", value: "ISO, YMD"},
	{name: "intervalstyle", value: "postgres"},
	{name: "extra_float_digits", value: "3"}, // before version 12, less would round
	{name: "bytea_output", value: "hex"},
	{name: "lc_monetary", value: "C"},
	{name: "standard_conforming_strings", value: "on"},
	{name: "array_nulls", value: "on"},
	{name: "xmloption", value: "content"},
}

// runSettings let a run take as long as it needs.
var runSettings = []setting{
	{name: "statement_timeout", value: "0"},
	{name: "transaction_timeout", value: "0", since: 17},
	{name: "idle_in_transaction_session_timeout", value: "0", since: 10},
	{name: "jit", value: "off", since: 11},
	{name: "client_encoding", value: "UTF8"},
	{name: "quote_all_identifiers", value: "off"},
}

// fixedSettings returns the statements that follow BEGIN.
func fixedSettings(conn *pgx.Conn, streams bool) string {
	version := Version(conn)
	var sql strings.Builder
	for _, settings := range [][]setting{runSettings, silenceSettings(patienceOf(conn), streams), valueSettings} {
		for _, s := range settings {
			if version >= s.since {
				fmt.Fprintf(&sql, "; set local %s = '%s'", s.name, s.value)
			}
		}
	}
	return sql.String()
}

// Printing says in which ways the role's own settings print values otherwise than the fixed ones.
type Printing struct {
	// Dates means another style than ISO, and Zone another time zone than UTC.
	Dates, Zone bool
	// Floats means that they are rounded.
	Floats bool
	// Others covers intervals, bytea and money.
	Others bool
}

// UseRoleSettings gives a transaction the settings that the role has in psql,
// which decide what a user's own SQL means.
func UseRoleSettings(ctx context.Context, tx pgx.Tx) error {
	var sql strings.Builder
	for _, s := range valueSettings {
		fmt.Fprintf(&sql, "set local %s to default;", s.name)
	}
	_, err := tx.Exec(ctx, sql.String())
	return err
}

// CurrentPrinting compares the transaction's settings with the fixed ones.
func CurrentPrinting(ctx context.Context, tx pgx.Tx) (p Printing, err error) {
	exactDigits := 1
	if Version(tx.Conn()) < 12 {
		exactDigits = 3
	}
	err = tx.QueryRow(ctx, `
		select current_setting('datestyle') not like 'ISO%',
			current_setting('timezone') not in ('UTC', 'Etc/UTC', 'GMT'),
			current_setting('extra_float_digits')::int < $1,
			current_setting('intervalstyle') <> 'postgres' or current_setting('bytea_output') <> 'hex'
				or (-1234)::money::text <> '-$1,234.00'`, exactDigits).Scan(&p.Dates, &p.Zone, &p.Floats, &p.Others)
	return p, err
}

// PrintFixed wraps a query so that its rows are worked out under the
// transaction's settings, and then printed under the fixed ones, which stay.
//
// The server gathers all rows to count them, before it changes a setting or sends a row.
func PrintFixed(query string) string {
	calls := make([]string, len(valueSettings))
	for i, s := range valueSettings {
		calls[i] = fmt.Sprintf("set_config('%s', '%s', true)", s.name, s.value)
	}
	changeSettings := fmt.Sprintf("select concat(count(*), %s) from gathered", strings.Join(calls, ", "))
	return fmt.Sprintf("with gathered as (%s) select * from gathered where (%s) <> ''", query, changeSettings)
}
