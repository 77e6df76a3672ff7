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

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/scd/source/file"
	"github.com/dimload/dimload/scd/source/mysql"
	"github.com/dimload/dimload/scd/source/postgres"
)

// identify returns a text that tells the lookup's source from all others, whatever
// its password. Cache files hold it, so a change here has them all rebuilt.
func (o *opener) identify(ctx context.Context) (string, error) {
	src, name := o.Source, ""
	switch s := src.(type) {
	case postgres.Source:
		var err error
		if s.URL, err = o.identifyDatabase(ctx, cmp.Or(s.URL, o.req.Target)); err != nil {
			return "", fmt.Errorf("lookup %s: %w", o.Name, err)
		}
		src = s
	case mysql.Source:
		parsed, err := url.Parse(s.URL)
		if err == nil {
			s.URL = parsed.Redacted()
		}
		src = s
	case file.Source:
		path, err := filepath.Abs(s.Path)
		if err == nil {
			s.Path = path
		}
		src = s
	default:
		// Its fields may not say which rows it has.
		name = cmp.Or(o.CacheName, o.Name)
	}
	settings, _ := json.Marshal(src)
	return digest(fmt.Sprintf("%T %s %q %q %s", src, settings, name, o.inputs, o.zone)), nil
}

// identifyDatabase goes by the URL if there is one, so that a trusted cache needs no connection.
func (o *opener) identifyDatabase(ctx context.Context, address string) (string, error) {
	if address != "" || o.req.Connect == nil {
		config, err := pg.Config(address)
		if err != nil {
			return "", err
		}
		path := config.RuntimeParams["options"] + config.RuntimeParams["search_path"]
		return fmt.Sprintf("%q %d %q %q %q", config.Host, config.Port, config.Database, config.User, path), nil
	}
	tx, err := pg.Through(o.req.Connect).Begin(ctx, pgx.ReadOnly)
	if err != nil {
		return "", err
	}
	defer tx.Close()
	return pg.Identity(ctx, tx)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
