package mysql

import (
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// types has, for each of the driver's type names, the type that holds all its
// values. The rest are text. TIME runs from -838 to 838 hours.
var types = map[string]string{
	"TINYINT": "smallint", "UNSIGNED TINYINT": "smallint", "SMALLINT": "smallint", "YEAR": "smallint",
	"UNSIGNED SMALLINT": "integer", "MEDIUMINT": "integer", "UNSIGNED MEDIUMINT": "integer", "INT": "integer",
	"UNSIGNED INT": "bigint", "BIGINT": "bigint", "UNSIGNED BIGINT": "numeric(20,0)", "BIT": "numeric(20,0)",
	"DECIMAL": "numeric", "FLOAT": "real", "DOUBLE": "double precision",
	"DATE": "date", "DATETIME": "timestamp", "TIMESTAMP": "timestamptz", "TIME": "interval", "JSON": "jsonb",
	"BINARY": "bytea", "VARBINARY": "bytea", "TINYBLOB": "bytea", "BLOB": "bytea",
	"MEDIUMBLOB": "bytea", "LONGBLOB": "bytea", "GEOMETRY": "bytea", "VECTOR": "bytea",
}

// cell receives one column's values, and spells them as PostgreSQL would.
type cell struct {
	typ   row.Type
	bits  bool
	value row.Value
	fault error

	given, printed []byte
}

func newCell(t *sql.ColumnType) (*cell, error) {
	name, ok := types[t.DatabaseTypeName()]
	if !ok {
		name = "text"
	}
	precision, scale, sized := t.DecimalSize()
	if sized && name == "numeric" && precision >= max(scale, 1) {
		name = fmt.Sprintf("numeric(%d,%d)", precision, scale)
	}
	typ, err := row.ParseType(name)
	return &cell{typ: typ, bits: t.DatabaseTypeName() == "BIT", printed: []byte{}}, err
}

// exact reads numbers as a database writes them, and times as UTC.
var exact = row.Format{Decimal: "."}

var errRepeatedHour = errors.New("the server's clocks show this time twice, as daylight saving ends, and MySQL " +
	"does not say which a view or a query means; add time_zone=UTC to the URL, under which its SQL then runs")

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) error {
	c.value, c.fault = nil, nil
	c.given = c.given[:0]
	switch v := value.(type) {
	case nil:
		return nil
	case int64:
		c.given = strconv.AppendInt(c.given, v, 10)
	case uint64:
		c.given = strconv.AppendUint(c.given, v, 10)
	case float32:
		c.given = strconv.AppendFloat(c.given, float64(v), 'g', -1, 32)
	case float64:
		c.given = strconv.AppendFloat(c.given, v, 'g', -1, 64)
	case []byte:
		switch {
		case c.bits:
			c.given = new(big.Int).SetBytes(v).Append(c.given, 10)
		case c.typ.Name == "bytea":
			c.given = hex.AppendEncode(append(c.given, `\x`...), v)
		default:
			c.given = append(c.given, v...)
		}
	default:
		return fmt.Errorf("the driver returned a %T", value)
	}
	if c.typ.Kind == row.KindTimestamptz {
		if c.given[0] == '-' {
			c.fault = errRepeatedHour
			return nil
		}
		c.given = fromUnix(c.given)
	}
	c.printed, c.fault = c.typ.Parse(c.printed[:0], c.given, &exact)
	switch {
	case c.fault == nil:
		c.value = c.printed
	case c.typ.IsTime():
		c.fault = fmt.Errorf("%s is a zero or impossible date; correct it, "+
			"or read it as NULL with a query that has nullif(cast(column as char), '%[1]s')", c.given)
	}
	return nil
}

// fromUnix rewrites seconds since 1970, with up to six decimals, as a time in UTC.
// No TIMESTAMP is as early as second 0, which stands for the zero date.
func fromUnix(text []byte) []byte {
	whole, fraction, _ := strings.Cut(string(text), ".")
	micros, _ := strconv.ParseInt(whole+(fraction + "000000")[:6], 10, 64)
	if micros == 0 {
		return append(text[:0], "0000-00-00 00:00:00"...)
	}
	return row.Time(micros).Append(text[:0])
}
