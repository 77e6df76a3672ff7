package pg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/scd/row"
)

// casterIdle is how long a Caster keeps a connection that it is not using. A
// small pool may need it for the very rows that the Caster is waiting for.
const casterIdle = 250 * time.Millisecond

// Caster has a server read values as a type, so that a file's {"b":2,"a":1} gets
// the text of a table's jsonb. It connects when it is used, and is safe for concurrent use.
type Caster struct {
	database *Database

	mu    sync.Mutex
	tx    Tx
	idle  *time.Timer
	bases map[string]row.Type
}

// Cast is a value, and why its type does not take it.
type Cast struct {
	Value row.Value
	Fault error
}

// NewCaster returns a Caster for a database's types.
func NewCaster(database *Database) *Caster {
	return &Caster{database: database, bases: map[string]row.Type{}}
}

// Close gives the connection back. The Caster takes another if it is used again.
func (c *Caster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tx.Tx != nil {
		c.idle.Stop()
		c.tx.Close()
		c.tx = Tx{}
	}
}

// use runs f while the Caster has a transaction to itself.
func (c *Caster) use(ctx context.Context, f func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tx.Tx == nil {
		tx, err := c.database.Begin(ctx, pgx.ReadOnly)
		if err != nil {
			return err
		}
		c.tx, c.idle = tx, time.AfterFunc(casterIdle, c.Close)
		if _, err := c.tx.Exec(ctx, "savepoint casts"); err != nil {
			return err
		}
	}
	c.idle.Stop()
	defer c.idle.Reset(casterIdle)
	return f()
}

// Base returns the type whose values a declared type holds: text for an enum, and a domain's base type.
func (c *Caster) Base(ctx context.Context, declared string) (base row.Type, err error) {
	err = c.use(ctx, func() error {
		base = c.bases[declared]
		if base.Name != "" {
			return nil
		}
		columns, err := Describe(ctx, c.tx, "select null::"+declared)
		if err != nil {
			return err
		}
		base = columns[0].Type
		if strings.TrimSuffix(base.Name, "[]") == "money" {
			err = c.checkCents(ctx)
		}
		if err == nil {
			c.bases[declared] = base
		}
		return err
	})
	return base, err
}

// checkCents refuses money where the database would show another amount than was
// written. The type counts the smallest coins, and the fixed settings take them for cents.
func (c *Caster) checkCents(ctx context.Context) error {
	var decimals int
	if err := UseRoleSettings(ctx, c.tx); err != nil {
		return err
	}
	if err := c.tx.QueryRow(ctx, "select scale(1::money::numeric)").Scan(&decimals); err != nil {
		return err
	}
	_, err := c.tx.Exec(ctx, "rollback to casts")
	if err == nil && decimals != 2 {
		return fmt.Errorf("money has %d decimals under this database's lc_monetary, and dimload reads it with 2; "+
			"give the column the type numeric", decimals)
	}
	return err
}

// Cast replaces each value with the base type's printing of it, or gives it a
// fault. The values are as base.Parse returns them. They must also pass the
// declared type, with its labels or checks, and fit the database's encoding.
func (c *Caster) Cast(ctx context.Context, base row.Type, declared string, values []Cast) error {
	query := fmt.Sprintf("select %s, v::%s, v::%s is null from unnest($1::text[]) u (v)",
		uncutSQL(base), base, declared)
	return c.use(ctx, func() error { return c.bisect(ctx, query, &base, values) })
}

// uncutSQL asks whether v comes through a type's length or precision whole, since a cast cuts and rounds silently.
func uncutSQL(t row.Type) string {
	if t.Kind != row.KindOther || t.Unbounded() == t {
		return "true"
	}
	return fmt.Sprintf("v::%s::%s = v::%[2]s", t, t.Unbounded())
}

var errCut = errors.New("it does not fit the column's type without being cut or rounded; give the column a wider type")

// bisect casts values, and halves a list that fails until it finds those at fault.
func (c *Caster) bisect(ctx context.Context, query string, base *row.Type, values []Cast) error {
	var list Array
	for _, v := range values {
		list.Add(v.Value)
	}
	results := make([]Cast, 0, len(values))
	err := Scan(ctx, c.tx, query, [][]byte{list.Param()}, 0, 3, func(r row.Row) error {
		uncut, printed := string(r[0]) != "f", slices.Clone(r[1])
		results = append(results, Cast{printed, judge(base, values[len(results)].Value, printed, uncut)})
		return nil
	})
	refusal := refusalOfValue(err)
	if refusal == nil {
		copy(values, results)
		return err
	}
	if _, err := c.tx.Exec(ctx, "rollback to casts"); err != nil {
		return err
	}
	if len(values) == 1 {
		values[0].Fault = refusal
		return nil
	}
	if err := c.bisect(ctx, query, base, values[:len(values)/2]); err != nil {
		return err
	}
	return c.bisect(ctx, query, base, values[len(values)/2:])
}

// judge returns the fault of a value that the server has taken, if it has changed it.
func judge(base *row.Type, written, printed row.Value, uncut bool) error {
	switch {
	case !uncut:
		return errCut
	case base.Kind == row.KindText && !base.Equal(written, printed):
		return errors.New("the target's encoding would change the text; store it in a UTF8 database")
	case base.Kind == row.KindOther && !base.Kept(written, printed):
		return fmt.Errorf("%s would change it to %.200q; write it so, or give the column another type", base, printed)
	}
	return nil
}

// refusalOfValue returns the server's reason if it has refused a value, and not
// the statement. Types report bad text as a data exception, a failed check, an
// unsupported form, a limit, a raised exception or an internal error. Those
// that hold names or syntax use the class of wrong statements, without a position.
func refusalOfValue(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	class := server.Code[:2]
	ofSyntax := class == "42" && server.Position == 0 && server.Code != "42501"
	if !ofSyntax && !slices.Contains([]string{"22", "23", "0A", "3F", "54", "P0", "XX"}, class) {
		return nil
	}
	return errors.New(strings.TrimSuffix(server.Message+": "+server.Detail, ": "))
}
