package selection

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source"
)

// Database is what a Cursor needs of its source.
type Database interface {
	Dialect
	// Numbers runs a query for at most one row of integers.
	Numbers(query string) ([]int64, error)
}

// Transactions writes the conditions on who wrote a row. Only PostgreSQL has them.
type Transactions interface {
	// WrittenSince returns the condition that a transaction or a later one wrote the row.
	WrittenSince(transaction uint64) string
	// Address returns the expression for where a row lies, and At the condition that it is one of some.
	Address() string
	At(addresses []string) string
	// SharesKey returns the condition that a row has the key of one that a statement selects.
	SharesKey(key []row.Column, among Select) string
}

// Cursor implements source.Cursor, and follows a reader through its rows.
type Cursor struct {
	Ranks
	database     Database
	transactions Transactions
	signs        source.Signs
	whole        Select
	columns      []row.Column
	// key has the positions of the key's columns. watermark is that column's, or -1.
	key       []int
	watermark int
	addresses bool

	statement Select
	extent    source.Extent
	started   bool
	// rows counts those that the reader has taken.
	rows   int64
	token  row.Value
	behind bool
}

// NewCursor returns a Cursor that has selected all the rows of a statement.
func NewCursor(database Database, whole Select, columns []row.Column, req source.Request) (*Cursor, error) {
	c := &Cursor{database: database, whole: whole, statement: whole, columns: columns, watermark: -1}
	c.signs.Obstacle = "the source has no transaction ids"
	for _, names := range req.Key {
		if at := firstPresent(columns, names); at >= 0 {
			c.key = append(c.key, at)
		}
	}
	if req.Tracking == nil || len(req.Tracking.Watermark) == 0 {
		return c, nil
	}
	c.watermark = firstPresent(columns, req.Tracking.Watermark)
	if c.watermark < 0 {
		return nil, fmt.Errorf("watermark names the column %q, which the source lacks", req.Tracking.Watermark[0])
	}
	c.signs.Watermark = columns[c.watermark].Type
	return c, nil
}

func firstPresent(columns []row.Column, names []string) int {
	for _, name := range names {
		if at := row.Index(columns, name); at >= 0 {
			return at
		}
	}
	return -1
}

// Track gives the Cursor a PostgreSQL source's signs and conditions.
func (c *Cursor) Track(signs source.Signs, transactions Transactions, addresses bool) {
	signs.Watermark = c.signs.Watermark
	c.signs, c.transactions = signs, transactions
	c.addresses = addresses && c.watermark < 0 && signs.Obstacle == ""
	c.Select(source.Since{}, source.Whole)
}

// Signs implements source.Cursor.
func (c *Cursor) Signs() source.Signs { return c.signs }

// recent returns the condition for a recent row.
func (c *Cursor) recent(since source.Since) string {
	if c.watermark < 0 {
		return c.transactions.WrittenSince(since.Transaction)
	}
	column := c.columns[c.watermark]
	return c.database.AtLeast(column, since.Watermark) + " or " + c.database.Quote(column.Name) + " is null"
}

// wanted returns the condition for a row that is recent, or to be read again.
func (c *Cursor) wanted(since source.Since) string {
	if len(since.Again) == 0 {
		return c.recent(since)
	}
	return c.recent(since) + " or " + c.transactions.At(since.Again)
}

// Count implements source.Cursor.
func (c *Cursor) Count(since source.Since) (all, recent int64, err error) {
	countRecent := "count(*) filter (where " + c.recent(since) + ")"
	if len(since.Again) == 0 && !since.Siblings {
		// Just the recent rows were read, and a plain count can use an index and several workers.
		countRecent = strconv.FormatInt(c.rows, 10)
	}
	counts, err := c.database.Numbers(c.whole.Of("count(*)", countRecent).SQL())
	if err != nil {
		return 0, 0, err
	}
	return counts[0], counts[1], nil
}

// Reaches implements source.Cursor.
func (c *Cursor) Reaches(watermark string) (bool, error) {
	reached := c.whole.Of("1").Where(c.database.AtLeast(c.columns[c.watermark], watermark))
	found, err := c.database.Numbers(reached.SQL() + " limit 1")
	return len(found) > 0, err
}

// Select implements source.Cursor.
func (c *Cursor) Select(since source.Since, extent source.Extent) {
	c.statement, c.extent, c.started = c.whole, extent, false
	if c.addresses {
		c.statement.extra = []string{c.transactions.Address() + ` as "?"`}
	}
	switch {
	case extent == source.Audit:
		c.statement.extra = append(c.statement.extra, "case when "+c.wanted(since)+" then 0 else 1 end as "+c.database.Quote("?"))
	case extent == source.Recent && since.Siblings:
		c.statement = c.statement.Where(c.transactions.SharesKey(c.keyColumns(), c.whole.Where(c.wanted(since))))
	case extent == source.Recent:
		c.statement = c.statement.Where(c.wanted(since))
	case extent == source.OtherKeys:
		values := slices.Repeat([]string{"null"}, len(c.columns))
		for _, at := range c.key {
			values[at] = c.whole.values[at]
		}
		c.statement = c.whole.Of(values...).Where("not (" + c.wanted(since) + ")")
	}
}

func (c *Cursor) keyColumns() (columns []row.Column) {
	for _, at := range c.key {
		columns = append(columns, c.columns[at])
	}
	return columns
}

// Extent implements source.Cursor.
func (c *Cursor) Extent() source.Extent { return c.extent }

// Start returns the statement that was selected, unless the reader has started it already.
func (c *Cursor) Start() (_ Select, due bool) {
	due, c.started = !c.started, true
	return c.statement, due
}

// Advance takes the next row: the source's values, and the columns that follow them.
func (c *Cursor) Advance(values row.Row, trailing [][]byte) {
	c.rows++
	c.See(trailing[:len(c.statement.rank)])
	extra := trailing[len(c.statement.rank):]
	switch {
	case c.watermark >= 0:
		c.token = values[c.watermark]
	case c.addresses && len(extra) > 0:
		c.token = extra[0]
	}
	c.behind = c.extent == source.Audit && string(extra[len(extra)-1]) == "1"
}

// Token implements source.Cursor.
func (c *Cursor) Token() row.Value { return c.token }

// Behind implements source.Cursor.
func (c *Cursor) Behind() bool { return c.behind }
