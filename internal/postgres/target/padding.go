package target

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// mostlyPaddedSQL looks at a sample of the values that are shorter than a character(n), apart from trailing spaces.
const mostlyPaddedSQL = `select count(*) filter (where v like '%% ') * 2 > count(*)
	from (select %[1]s::text v from %[2]s where char_length(rtrim(%[1]s::text)) < %[3]d limit 1000) sample`

// DropsPadding reports whether values of a type lose their trailing spaces in a column. Those of a character(n) do
// in any other type, as in a cast, unless the column's stored values have theirs and so would no longer match.
func (c *Catalog) DropsPadding(ctx context.Context, tx pgx.Tx, from row.Type, to row.Column) (bool, error) {
	if !from.Padded || to.Type.Padded {
		return false, nil
	}
	holdsSpaces := to.Type.Kind == row.KindText || to.Type.Kind == row.KindOther
	if c.Column(to.Name) == nil || !holdsSpaces {
		return true, nil
	}
	var padded bool
	query := fmt.Sprintf(mostlyPaddedSQL, pg.Quote(to.Name), c.SQL(), cmp.Or(from.Size, math.MaxInt32))
	if err := tx.QueryRow(ctx, query).Scan(&padded); err != nil {
		return false, fmt.Errorf("read %s: %w", c, pg.Explain(err))
	}
	return !padded, nil
}
