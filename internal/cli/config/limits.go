package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml/token"
)

// The limits on a config. The YAML parser's cost grows with the square of a
// file's depth and of a mapping's size, so they are checked before it runs.
const (
	maxBytes = 1 << 20
	maxDepth = 100
	// maxEntries is for one list or mapping, and maxAllEntries for the file.
	maxEntries    = 2000
	maxAllEntries = 50_000
	maxNameSize   = 1024
	// maxValues counts an anchor's values once for each alias of it.
	maxValues = 1_000_000
)

var (
	errTooLarge   = fmt.Errorf("it is larger than the limit of %d MiB; split it into several configs", maxBytes>>20)
	errTooDeep    = fmt.Errorf("it is nested deeper than the limit of %d levels; check its brackets", maxDepth)
	errEntries    = fmt.Errorf("more entries stand together than the limit of %d; split the config", maxEntries)
	errAllEntries = fmt.Errorf("it has more entries than the limit of %d; split it into several configs", maxAllEntries)
	errLongName   = errors.New("a name is longer than YAML's limit of 1024 characters; shorten it")
	errValues     = fmt.Errorf("with its aliases it has more values than the limit of %d; split the config", maxValues)
)

// entryMarks are the tokens of which each entry of a list or mapping has one.
var entryMarks = []token.Type{
	token.MappingValueType, token.MappingKeyType, token.SequenceEntryType, token.CollectEntryType,
}

// A level is a list or mapping that has begun and not yet ended.
type level struct {
	// column is where its entries start. It is 0 for one in brackets.
	column  int
	entries int
}

// nesting has the levels around a token, outermost first.
type nesting []level

// checkLimits refuses the tokens of a config that is past a limit.
func checkLimits(file string, tokens token.Tokens) error {
	var open nesting
	entries := 0
	for _, t := range tokens {
		err := open.follow(t)
		if slices.Contains(entryMarks, t.Type) {
			entries++
		}
		if entries > maxAllEntries {
			err = errAllEntries
		}
		if err != nil {
			return &Error{File: file, Line: t.Position.Line, Err: err}
		}
	}
	return nil
}

func (n *nesting) follow(t *token.Token) error {
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		*n = append(*n, level{})
	case token.SequenceEndType, token.MappingEndType:
		n.closeBracket()
	case token.CollectEntryType:
		n.addEntry(0)
	case token.SequenceEntryType, token.MappingKeyType, token.TagType, token.AnchorType:
		n.addEntry(t.Position.Column)
	case token.MappingValueType:
		key := t
		if t.Prev != nil {
			key = t.Prev
		}
		if len(key.Value) > maxNameSize {
			return errLongName
		}
		n.addEntry(key.Position.Column)
	}
	switch {
	case len(*n) > maxDepth:
		return errTooDeep
	case len(*n) > 0 && (*n)[len(*n)-1].entries > maxEntries:
		return errEntries
	}
	return nil
}

// addEntry ends the levels that are indented further than column, and counts an entry at it.
func (n *nesting) addEntry(column int) {
	n.closeIndented(column)
	if len(*n) == 0 || (*n)[len(*n)-1].column < column {
		*n = append(*n, level{column: column})
	}
	(*n)[len(*n)-1].entries++
}

func (n *nesting) closeIndented(column int) {
	for len(*n) > 0 && (*n)[len(*n)-1].column > column {
		*n = (*n)[:len(*n)-1]
	}
}

func (n *nesting) closeBracket() {
	n.closeIndented(0)
	if len(*n) > 0 {
		*n = (*n)[:len(*n)-1]
	}
}
