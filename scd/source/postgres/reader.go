package postgres

import (
	"slices"
	"strconv"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/internal/selection"
)

// reader yields the rows of a session that its cursor selects.
type reader struct {
	*Session
	cursor *selection.Cursor
	line   int64
}

// track makes the cursor, and offers it if the request asks for one.
func (r *reader) track(s Source, req source.Request) (err error) {
	r.cursor, err = selection.NewCursor(database{session: r.Session}, r.statement, r.info.Columns, req)
	if err != nil || req.Tracking == nil {
		return err
	}
	r.info.Cursor = r.cursor
	if r.signs == nil {
		return nil
	}
	r.signs.Begun = r.begun
	r.signs.Obstacle, err = r.obstacle(s)
	r.cursor.Track(r.signs.Signs, transactions{r.signs.Next}, req.Tracking.Addresses)
	return err
}

func (r *reader) Line() int64 { return r.line }

// Rank implements source.Ranker.
func (r *reader) Rank() int64 { return r.cursor.Rank() }

func (r *reader) Next() (row.Row, error) {
	if statement, due := r.cursor.Start(); due {
		if err := r.start(statement, nil); err != nil {
			return nil, err
		}
	}
	values, err := r.next()
	if err != nil {
		return nil, err
	}
	r.line++
	r.cursor.Advance(values, r.result.Values()[len(values):])
	return values, nil
}

// database is a session as a selection.Database.
type database struct {
	dialect
	session *Session
}

func (d database) Numbers(query string) (numbers []int64, err error) {
	s := d.session
	if s.spelling.onServer {
		// An earlier statement may have left the fixed settings behind.
		if err := pg.UseRoleSettings(s.ctx, s.tx); err != nil {
			return nil, s.failed(err)
		}
	}
	results, err := pg.QueryAll(s.ctx, s.tx, query)
	if err != nil {
		return nil, s.failed(err)
	}
	for _, text := range slices.Concat(results[0].Rows...) {
		number, _ := strconv.ParseInt(string(text), 10, 64) // the server printed an integer
		numbers = append(numbers, number)
	}
	return numbers, nil
}
