package schedule

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/scd"
)

// valueFreeClasses are the SQLSTATE classes whose messages name objects and never
// values: connections, permissions, locks, resources and shutdowns.
var valueFreeClasses = []string{"08", "25", "28", "3D", "3F", "40", "42", "53", "55", "57"}

// redacter is an error that can describe itself without cells or keys.
type redacter interface {
	error
	Redacted() string
}

// forLog describes a load's error without cells or keys, since logs travel further
// than the ledger. Only the kinds of error that are known to hold none keep their text.
func forLog(err error) string {
	const seePage = "the status page and `dimload runs` have the full error"
	if typed, ok := errors.AsType[redacter](err); ok {
		return display.WithFlags(typed.Redacted())
	}
	if connecting, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return connecting.Error()
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		if len(server.Code) > 2 && slices.Contains(valueFreeClasses, server.Code[:2]) {
			return server.Error()
		}
		return fmt.Sprintf("the server reported SQLSTATE %s%s; %s", server.Code, placeOf(server), seePage)
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file.Error()
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Error()
	}
	if setting, ok := errors.AsType[*scd.SettingError](err); ok {
		return setting.Error()
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, ErrTimeout), errors.Is(err, ErrStopped):
		return err.Error()
	case scd.Retryable(err):
		return "a database is out of reach or busy; " + seePage
	}
	return "a fault in the data or the settings; " + seePage
}

// placeOf names what a server's error is about.
func placeOf(server *pgconn.PgError) (place string) {
	for _, part := range [][2]string{
		{"table", server.TableName}, {"column", server.ColumnName}, {"constraint", server.ConstraintName},
	} {
		if part[1] != "" {
			place += ", " + part[0] + " " + part[1]
		}
	}
	return place
}
