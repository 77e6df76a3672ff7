package mysql

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/dimload/dimload/internal/postgres/pg"
)

const accessDenied = 1045

// transientErrors are the numbers of the server's errors that may pass by themselves.
var transientErrors = []uint16{
	1040, 1203, // too many connections
	1053,                         // the server is shutting down
	1152, 1158, 1159, 1160, 1161, // the connection broke or timed out
	1205, 1213, // a lock was held too long, or a deadlock
	1412,       // the table was altered during the read
	1927, 4031, // the server closed the connection
}

func errorNumber(err error) uint16 {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return server.Number
	}
	return 0
}

// markTransient makes a lost connection or a long-held lock an error that is worth a retry.
func markTransient(err error) error {
	lost := errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
	if lost || slices.Contains(transientErrors, errorNumber(err)) {
		return pg.Transient{Err: err}
	}
	return err
}

func explainConnect(err error) error {
	if errorNumber(err) == accessDenied {
		return fmt.Errorf("the user or the password is wrong; "+
			"correct the URL, with special characters percent-encoded: %w", err)
	}
	return fmt.Errorf("%w; check the URL, and that the server is running and lets this user in", err)
}
