package lookup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/postgres"
)

// persistent opens the cache's file at once: a trusted one tells the columns of a
// source that may be out of reach.
func (o *opener) persistent(ctx context.Context) (cache, error) {
	var stamps []string
	p := dynlookup.Persistent{
		Dir: o.CacheDir, Name: cmp.Or(o.CacheName, o.Name), Definition: o.Definition, Source: o.identity,
		Trust: o.Trust, Recache: o.Recache,
		Stamp: func() (string, error) {
			stamp, err := o.stamp(ctx)
			stamps = append(stamps, stamp)
			return stamp, err
		},
		Build: func() (*dynlookup.Static, error) {
			c, err := o.describe(ctx)
			if err != nil {
				return nil, err
			}
			return o.build(ctx, c.types, new(rowSum))
		},
		Rebuilding: func(reason error) {
			zerolog.Ctx(ctx).Info().Str("lookup", o.Name).Str("reason", reason.Error()).
				Msg("building the persistent cache")
		},
	}
	// Inputs that lend other types need other caches, which must not replace each other.
	if slices.ContainsFunc(o.inputs, func(t row.Type) bool { return t.Name != "" }) {
		p.Name += "." + digest(fmt.Sprint(o.inputs))[:8]
	}
	static, err := p.Open()
	if err != nil {
		return cache{}, err
	}
	// A trusted cache has no stamp, and one whose source changed under its build has two.
	stamp := ""
	if len(slices.Compact(stamps)) == 1 {
		stamp = stamps[0]
	}
	return cache{layout: static.Layout(), rows: static, digest: func() (string, error) { return stamp, nil }}, nil
}

// stamp digests the source's columns and the values that the lookup uses.
func (o *opener) stamp(ctx context.Context) (string, error) {
	if database, ok := o.Source.(postgres.Source); ok {
		session, err := database.Session(ctx, o.req)
		if err != nil {
			return "", fmt.Errorf("lookup %s: %w", o.Name, err)
		}
		defer func() { _ = session.Close() }()
		values, err := session.Digest()
		return digest(describeColumns(session.Info().Columns) + values), err
	}
	hash := sha256.New()
	err := o.read(ctx, func(layout dynlookup.Layout, rows dynlookup.Rows) error {
		packed := []byte(describeColumns(layout.Columns))
		for values, err := range rows {
			if err != nil {
				return err
			}
			hash.Write(packed)
			packed = values.Pack(packed[:0])
		}
		hash.Write(packed)
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil)), err
}

func describeColumns(columns []row.Column) string {
	described := make([]string, len(columns))
	for i, c := range columns {
		described[i] = fmt.Sprintf("{%s %s}", c.Name, c.Type)
	}
	return "[" + strings.Join(described, " ") + "]"
}
