package jsonl

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errLongNames = fmt.Errorf("%w, or shorten their names", record.ErrColumns)

// names gives the names in a file's objects their columns. Those that differ only
// in letter case or in what joins their words share one, unless an object has both.
type names struct {
	byQuoted  map[string]*spelling // by a name as it stands in the file
	byText    map[string]*spelling
	families  map[string]*family // by row.FoldName
	spellings []*spelling        // in the order of their first use
	size      int
	columns   []string
}

// spelling is one exact name.
type spelling struct {
	text    string
	family  *family
	lastRow int64
	column  int
	// next is what last followed this name's value.
	next lead
}

// family is the spellings that may mean one column.
type family struct {
	first   *spelling
	lastRow int64
	// distinct means that some object has two of them.
	distinct bool
}

func newNames() names {
	return names{byQuoted: map[string]*spelling{}, byText: map[string]*spelling{}, families: map[string]*family{}}
}

// meet notes that a row has a name. Rows are numbered from 1, and no number is used twice.
func (n *names) meet(quoted []byte, row int64) (*spelling, error) {
	s := n.byQuoted[string(quoted)]
	if s == nil {
		if err := n.add(quoted); err != nil {
			return nil, err
		}
		s = n.byQuoted[string(quoted)]
	}
	return s, s.meet(row)
}

func (s *spelling) meet(row int64) error {
	if s.lastRow == row {
		return fmt.Errorf("the object has the name %.100s twice; rename one", s.text)
	}
	if s.family.lastRow == row {
		s.family.distinct = true
	}
	s.lastRow, s.family.lastRow = row, row
	return nil
}

func (n *names) add(quoted []byte) error {
	n.size += len(quoted)
	switch {
	case n.columns != nil:
		return errors.New("the object has a name that it lacked a moment ago; load the file once it is complete")
	case len(n.byQuoted) == record.MaxColumns:
		return record.ErrColumns
	case n.size > record.MaxRow:
		return errLongNames
	}
	unquoted, _ := jsontext.AppendUnquote(nil, quoted) // the decoder has checked it
	text := string(unquoted)
	if n.byText[text] == nil {
		s, folded := &spelling{text: text}, row.FoldName(text)
		if n.families[folded] == nil {
			n.families[folded] = &family{first: s}
		}
		s.family = n.families[folded]
		n.byText[text], n.spellings = s, append(n.spellings, s)
	}
	n.byQuoted[string(quoted)] = n.byText[text]
	return nil
}

// assignColumns is called once every row has been met.
func (n *names) assignColumns() {
	for _, s := range n.spellings {
		if s != s.family.first && !s.family.distinct {
			s.column = s.family.first.column
			continue
		}
		s.column = len(n.columns)
		n.columns = append(n.columns, s.text)
	}
}
