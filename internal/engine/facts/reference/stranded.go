package reference

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
)

// Removal has the natural keys that an undo leaves with no version, by the surrogate keys of their versions.
type Removal map[string]row.Row

// CheckRemoval refuses a removal that facts under `unmatched: error` still point to. It writes nothing.
func (d *Dimension) CheckRemoval(ctx context.Context, removal Removal) error {
	pointers, err := d.pointers(ctx, false)
	if err != nil {
		return err
	}
	var surrogateKeys pg.Array
	for surrogateKey := range removal {
		surrogateKeys.Add(row.Text(surrogateKey))
	}
	for _, p := range pointers {
		if !p.strict() {
			continue
		}
		var stranded []row.Row
		add := func(surrogateKey row.Value, _ int64, _ row.Time) {
			stranded = append(stranded, removal[string(surrogateKey)])
		}
		if err := p.Users(ctx, d.Run.Tx, &surrogateKeys, add); err != nil {
			return err
		}
		if len(stranded) > 0 {
			return p.refuseStranding(stranded)
		}
	}
	return nil
}

// strandedError is an undo that would leave facts with no version to point to.
type strandedError struct {
	column string
	// keys names a few of the facts' keys.
	keys []string
}

func (p *pointer) refuseStranding(keys []row.Row) error {
	const mostNamed = 5
	distinct := map[string]bool{}
	for _, key := range keys {
		distinct[p.Dimension.DescribeKey(key)] = true
	}
	names := slices.Sorted(maps.Keys(distinct))
	return &strandedError{column: p.String(), keys: names[:min(len(names), mostNamed)]}
}

func (e *strandedError) Error() string {
	return e.message(" (such as " + strings.Join(e.keys, "; ") + ")")
}

// Redacted returns the message without any key, for logs.
func (e *strandedError) Redacted() string { return e.message("") }

func (e *strandedError) message(examples string) string {
	return fmt.Sprintf("facts in %s point to keys that would have no version left%s; delete those facts, "+
		"or load the facts once with `unmatched: infer` or `unknown`, and try again", e.column, examples)
}
