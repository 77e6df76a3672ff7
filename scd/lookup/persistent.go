package lookup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/dynlookup"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

// persistent opens the cache's file at once: a trusted one tells the columns of a
// source that may be out of reach.
func (o *opener) persistent(ctx context.Context) (cache, error) {
	p := dynlookup.Persistent{
		Dir: o.CacheDir, Name: cmp.Or(o.CacheName, o.Name), Definition: o.Definition, Source: o.identity(),
		Trust: o.Trust, Recache: o.Recache,
		Stamp: func() (string, error) { return o.stamp(ctx) },
		Build: func() (*dynlookup.Static, error) {
			c, err := o.describe(ctx)
			if err != nil {
				return nil, err
			}
			return o.build(ctx, c.types)
		},
		Rebuilding: func(reason error) {
			zerolog.Ctx(ctx).Info().Str("lookup", o.Name).Str("reason", reason.Error()).Msg("building the persistent cache")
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
	return cache{layout: static.Layout(), rows: static}, nil
}

// identity tells the lookup's source from all others, whatever its password.
func (o *opener) identity() string {
	src, name := o.Source, ""
	switch s := src.(type) {
	case postgres.Source:
		if config, err := pg.Config(cmp.Or(s.URL, o.req.Target)); err == nil {
			s.URL = fmt.Sprintf("%q %d %q %q %q", config.Host, config.Port, config.Database, config.User,
				config.RuntimeParams["options"]+config.RuntimeParams["search_path"])
		}
		src = s
	case mysql.Source:
		if parsed, err := url.Parse(s.URL); err == nil {
			s.URL = parsed.Redacted()
		}
		src = s
	case file.Source:
		if path, err := filepath.Abs(s.Path); err == nil {
			s.Path = path
		}
		src = s
	default:
		// Its fields may not say which rows it has.
		name = cmp.Or(o.CacheName, o.Name)
	}
	settings, _ := json.Marshal(src)
	return digest(fmt.Sprintf("%T %s %q %q %s", src, settings, name, o.inputs, o.zone))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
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
		return digest(fmt.Sprint(session.Info().Columns, values)), err
	}
	hash := sha256.New()
	err := o.read(ctx, func(layout dynlookup.Layout, rows dynlookup.Rows) error {
		packed := fmt.Append(nil, layout.Columns)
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
