package pg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Code returns the SQLSTATE of a server's error, or "".
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// Explain adds what PgError.Error leaves out, and what to try.
func Explain(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	for _, more := range []string{server.Detail, server.Hint} {
		if more != "" && !strings.Contains(err.Error(), more) {
			err = fmt.Errorf("%w: %s", err, more)
		}
	}
	if server.Code == "42501" && !HidesRows(err) && !strings.Contains(err.Error(), "GRANT") {
		return fmt.Errorf("%w; GRANT the privilege to this role, "+
			"or have the owner run `dimload migrate` if a table must be made or changed", err)
	}
	return err
}

// HidesRows reports the error that a row-level security policy causes while row_security is off.
func HidesRows(err error) bool {
	// It shares its code with a missing privilege, and its text may be translated.
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Routine == "check_enable_rls"
}

// Transient marks another database's error as one that Retryable accepts.
type Transient struct{ Err error }

func (e Transient) Error() string { return e.Err.Error() }

func (e Transient) Unwrap() error { return e.Err }

// Retryable reports whether the same work may succeed later with nothing
// changed: a lost connection, a restart, a deadlock or a lock held too long.
func Retryable(err error) bool {
	code := Code(err)
	if code != "" {
		switch code {
		case "40001", "40P01", "55P03", "53300", "57P01", "57P02", "57P03", "57P05", "25P03":
			return true
		}
		return strings.HasPrefix(code, "08")
	}
	if errors.Is(err, context.Canceled) {
		return false
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	_, transient := errors.AsType[Transient](err)
	lost := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
	return connecting || network || transient || lost || errors.Is(err, ErrPoolExhausted)
}
