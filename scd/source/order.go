package source

import "strings"

// Order is one term of order_by.
type Order struct {
	Column     string
	Descending bool
}

// ParseOrder reads a term of order_by: a column, perhaps followed by "asc" or "desc".
func ParseOrder(term string) Order {
	space := strings.LastIndexByte(term, ' ')
	column := strings.TrimSpace(term[:max(space, 0)])
	direction := strings.ToLower(term[space+1:])
	if column == "" || direction != "asc" && direction != "desc" {
		return Order{Column: term}
	}
	return Order{Column: column, Descending: direction == "desc"}
}
