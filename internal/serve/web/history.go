package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dimload/dimload/scd"
)

// An answer has this many versions of a key at most, and takes no further key once it has as many in all.
const versionsPerPage, versionsPerCall = 50, 500

// search is the form that finds a key.
type search struct {
	Name       string   `json:"name"`
	KeyColumns []string `json:"key_columns"`
	Sought     []string `json:"-"`
}

// refusedSearch is a refusal that keeps the form on the page.
type refusedSearch struct {
	refusal
	search
}

func (refusedSearch) template() string { return "search.html" }

type historyPage struct {
	search
	// Columns names each version's values.
	Columns []string     `json:"columns"`
	Keys    []keyHistory `json:"keys"`
	// Truncated means that there are older versions than these, or further keys.
	Truncated bool `json:"truncated"`
	// Next is the `skip` of the next keys, if there are any.
	Next int `json:"next,omitempty"`
}

func (historyPage) template() string { return "history.html" }

type keyHistory struct {
	Key []*string `json:"key"`
	// Versions are in time order. They are the newest of those that were asked for, and Total counts all.
	Versions []version `json:"versions"`
	Total    int64     `json:"total"`
	// Older is the `before` of the versions before these, if there are any. It goes with Skip, which leads to this key.
	Older int `json:"older,omitempty"`
	Skip  int `json:"skip"`
	// next is the start of the version after these, if there is one.
	next *time.Time
}

type version struct {
	// Number counts a key's versions from 1.
	Number       int        `json:"number"`
	SurrogateKey string     `json:"surrogate_key"`
	Deleted      bool       `json:"deleted"`
	Start        time.Time  `json:"start"`
	End          *time.Time `json:"end"`
	Values       []*string  `json:"values"`
	// Changed names the columns that differ from the version before.
	Changed []string `json:"changed"`
}

func (s *Site) history(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	dim, err := c.dimension(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	// The form sends an empty value for each key column that is left open.
	key := r.URL.Query()["key"]
	for len(key) > 0 && key[len(key)-1] == "" {
		key = key[:len(key)-1]
	}
	form := search{Name: dim.Name, KeyColumns: dim.Key, Sought: key}
	if len(key) == 0 || len(key) > len(dim.Key) {
		reason := fmt.Sprintf("Give one value for each key column (%s). Leave the last ones out to match any value.",
			strings.Join(dim.Key, ", "))
		return nil, refusedSearch{refusal{http.StatusBadRequest, reason}, form}
	}
	pager, err := newPager(r, form)
	if err != nil {
		return nil, err
	}
	err = s.Warehouse.History(ctx, dim.Dimension, scd.HistoryQuery{Key: key, KeyFormat: dim.FileFormat}, pager.add)
	switch {
	case errors.Is(err, errPageFull):
		err = nil
	case isLasting(ctx, err):
		// Such as a key that its column's type cannot hold. Only the token's holder gets here.
		err = refusedSearch{refusal{http.StatusUnprocessableEntity, err.Error()}, form}
	}
	return pager.page, err
}

// pager picks one page out of the versions of the keys that a search finds.
type pager struct {
	page historyPage
	// skip is how many keys to pass over. before, if set, keeps to one key's versions with lower numbers.
	skip, before, size int
	// key is that of the latest version. keys counts the keys so far, and kept the versions on the page.
	key        []*string
	keys, kept int
}

var errPageFull = errors.New("the page is full")

func newPager(r *http.Request, form search) (_ *pager, err error) {
	p := &pager{page: historyPage{search: form, Keys: []keyHistory{}}, size: versionsPerPage}
	if isAPI(r) {
		p.size = versionsPerCall
	}
	p.skip, err = number(r, "skip")
	if err != nil {
		return nil, err
	}
	p.before, err = number(r, "before")
	if p.before == 1 {
		err = refusal{http.StatusBadRequest, "No version comes before the first."}
	}
	return p, err
}

func (p *pager) add(v scd.Version) error {
	texts := make([]*string, len(v.Values))
	for i, value := range v.Values {
		texts[i] = value.Pointer()
	}
	key, values := texts[:v.KeyColumns], texts[v.KeyColumns:]
	if !slices.EqualFunc(key, p.key, sameText) {
		if err := p.startKey(key, v); err != nil {
			return err
		}
	}
	if len(p.page.Keys) == 0 {
		return nil
	}
	k := &p.page.Keys[len(p.page.Keys)-1]
	k.Total++
	number := int(k.Total)
	if number == p.before {
		k.next = &v.Start
	}
	if k.next != nil {
		return nil
	}
	k.Versions = append(k.Versions, version{
		Number: number, SurrogateKey: v.SurrogateKey, Start: v.Start, End: v.End, Deleted: v.Deleted,
		Values: values, Changed: append([]string{}, v.Changed...),
	})
	p.kept++
	if len(k.Versions) > p.size {
		k.Versions = k.Versions[1:]
		k.Older, p.page.Truncated = k.Versions[0].Number, true
	}
	return nil
}

func (p *pager) startKey(key []*string, v scd.Version) error {
	position := p.keys
	p.key = key
	p.keys++
	switch {
	case position < p.skip:
		return nil
	case position == p.skip:
		for _, column := range v.Columns[v.KeyColumns:] {
			p.page.Columns = append(p.page.Columns, column.Name)
		}
	case p.before != 0:
		return errPageFull
	case p.kept >= p.size:
		p.page.Next, p.page.Truncated = position, true
		return errPageFull
	}
	p.page.Keys = append(p.page.Keys, keyHistory{Key: key, Skip: position})
	return nil
}

func sameText(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

// Marks reports whether a column's value differs from the version before.
func (v version) Marks(column string) bool { return slices.Contains(v.Changed, column) }

// Path is the address of another page of the same search.
func (s search) Path(skip, before int) string {
	query := url.Values{"key": s.Sought}
	for name, n := range map[string]int{"skip": skip, "before": before} {
		if n > 0 {
			query.Set(name, strconv.Itoa(n))
		}
	}
	return jobPath(s.Name) + "/history?" + query.Encode()
}

// keyField is one input of the search form.
type keyField struct{ Column, Value string }

// Fields returns the form's inputs, filled in as they were sent.
func (s search) Fields() []keyField {
	fields := make([]keyField, len(s.KeyColumns))
	for i, column := range s.KeyColumns {
		fields[i].Column = column
		if i < len(s.Sought) {
			fields[i].Value = s.Sought[i]
		}
	}
	return fields
}

// Fields returns the search form's inputs, empty.
func (p jobPage) Fields() []keyField { return search{KeyColumns: p.Key}.Fields() }
