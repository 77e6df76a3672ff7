package source

import (
	"fmt"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// Order is one term of an ordering.
type Order struct {
	// Column is a position among the source's columns.
	Column     int
	Descending bool
}

// ParseOrder reads the terms of order_by: columns, each perhaps followed by
// "asc" or "desc".
func ParseOrder(columns []row.Column, terms []string) ([]Order, error) {
	orders := make([]Order, len(terms))
	for i, name := range terms {
		if space := strings.LastIndexByte(name, ' '); space > 0 && row.Index(columns, name) < 0 {
			if word := strings.ToLower(name[space:]); word == " asc" || word == " desc" {
				name, orders[i].Descending = strings.TrimSpace(name[:space]), word == " desc"
			}
		}
		if orders[i].Column = row.Index(columns, name); orders[i].Column < 0 {
			return nil, fmt.Errorf("order_by names the column %q, which the source lacks", name)
		}
	}
	return orders, nil
}
