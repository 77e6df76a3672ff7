package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dimload/dimload/scd"
)

const maxVersions = 500

type historyPage struct {
	Name       string   `json:"name"`
	KeyColumns []string `json:"key_columns"`
	// Columns names each version's values.
	Columns []string     `json:"columns"`
	Keys    []keyHistory `json:"keys"`
	// Truncated means that there are more versions than these.
	Truncated bool     `json:"truncated"`
	Sought    []string `json:"-"`
}

func (historyPage) template() string { return "history.html" }

type keyHistory struct {
	Key      []*string `json:"key"`
	Versions []version `json:"versions"`
}

type version struct {
	SurrogateKey string     `json:"surrogate_key"`
	Start        time.Time  `json:"start"`
	End          *time.Time `json:"end"`
	Values       []*string  `json:"values"`
	// Changed names the columns that differ from the version before.
	Changed []string `json:"changed"`
}

func (s *Site) history(ctx context.Context, r *http.Request, c Catalog) (content, error) {
	name := r.PathValue("name")
	dim, ok := c.Dimensions[name]
	if !ok {
		return nil, refusal{http.StatusNotFound, fmt.Sprintf("The config has no dimension named %q.", name)}
	}
	// The form sends an empty value for each key column that is left open.
	key := r.URL.Query()["key"]
	for len(key) > 0 && key[len(key)-1] == "" {
		key = key[:len(key)-1]
	}
	if len(key) == 0 || len(key) > len(dim.Key) {
		reason := fmt.Sprintf("Give one key=VALUE for each of %q, or for the first of them.", dim.Key)
		return nil, refusal{http.StatusBadRequest, reason}
	}
	page := historyPage{Name: name, KeyColumns: dim.Key, Keys: []keyHistory{}, Sought: key}
	seen := 0
	err := s.Warehouse.History(ctx, dim, scd.HistoryQuery{Key: key, Limit: maxVersions + 1}, func(v scd.Version) error {
		seen++
		if seen <= maxVersions {
			page.add(v)
		}
		return nil
	})
	if err != nil && !scd.Retryable(err) && ctx.Err() == nil {
		// Such as a key that its column's type cannot hold. Only the token's holder gets here.
		err = refusal{http.StatusUnprocessableEntity, err.Error()}
	}
	page.Truncated = seen > maxVersions
	return page, err
}

func (p *historyPage) add(v scd.Version) {
	if len(p.Keys) == 0 {
		for _, column := range v.Columns[v.KeyColumns:] {
			p.Columns = append(p.Columns, column.Name)
		}
	}
	texts := make([]*string, len(v.Values))
	for i, value := range v.Values {
		if value != nil {
			texts[i] = new(string(value))
		}
	}
	key := texts[:v.KeyColumns]
	if len(p.Keys) == 0 || !slices.EqualFunc(key, p.Keys[len(p.Keys)-1].Key, sameText) {
		p.Keys = append(p.Keys, keyHistory{Key: key})
	}
	last := &p.Keys[len(p.Keys)-1]
	changed := append([]string{}, v.Changed...)
	last.Versions = append(last.Versions, version{v.SurrogateKey, v.Start, v.End, texts[v.KeyColumns:], changed})
}

func sameText(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

// Marks reports whether a column's value differs from the version before.
func (v version) Marks(column string) bool { return slices.Contains(v.Changed, column) }

// span is a version's stretch of its key's timeline, in percent.
type span struct {
	version
	Number   int
	X, Width float64
}

// evenShare is the part of a timeline that is dealt out equally, so that a
// version of one second shows beside one that began in 1900.
const evenShare = 0.4

// Timeline lays out a key's versions from its first start to now. Gaps stay empty.
func (k keyHistory) Timeline() []span {
	// Seconds, because a time.Duration cannot span three centuries.
	seconds := func(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
	type stretch struct {
		index  int // of the version, or -1 for a gap
		length float64
	}
	var stretches []stretch
	var total float64
	add := func(index int, from, to time.Time) {
		length := max(0, seconds(to)-seconds(from))
		stretches, total = append(stretches, stretch{index, length}), total+length
	}
	for i, v := range k.Versions {
		next := time.Now()
		if i+1 < len(k.Versions) {
			next = k.Versions[i+1].Start
		}
		if v.End == nil {
			add(i, v.Start, next)
			continue
		}
		add(i, v.Start, *v.End)
		if v.End.Before(next) {
			add(-1, *v.End, next)
		}
	}
	var spans []span
	var x float64
	for _, s := range stretches {
		width := 100 / float64(len(stretches))
		if total > 0 {
			width = evenShare*width + (1-evenShare)*100*s.length/total
		}
		if s.index >= 0 {
			spans = append(spans, span{k.Versions[s.index], s.index + 1, x, width})
		}
		x += width
	}
	return spans
}

// keyField is one input of the search form.
type keyField struct{ Column, Value string }

// Search returns the form's inputs, filled in as they were sent.
func (p historyPage) Search() []keyField {
	fields := make([]keyField, len(p.KeyColumns))
	for i, column := range p.KeyColumns {
		fields[i].Column = column
		if i < len(p.Sought) {
			fields[i].Value = p.Sought[i]
		}
	}
	return fields
}

// Search returns the form's inputs, empty.
func (p jobPage) Search() []keyField { return historyPage{KeyColumns: p.Key}.Search() }
