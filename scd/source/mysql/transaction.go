package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
)

// transaction is a read-only transaction on a connection of its own.
type transaction struct {
	*sql.Tx
	db     *sql.DB
	cancel context.CancelFunc
}

// sessionSettings let a read take as long as it needs. The server would also give
// up on a reader that is busy writing for a minute. MariaDB runs only the first
// of the comments, and MySQL only the second.
//
// The time zone stays the server's, since it decides what a view or a query means.
const sessionSettings = `set /*M! max_statement_time = 0, */ /*!50708 max_execution_time = 0, */
	net_write_timeout = 86400, sql_select_limit = 18446744073709551615, lock_wait_timeout = %d`

func begin(ctx context.Context, url string, lockTimeout time.Duration) (*transaction, error) {
	config, _ := parseURL(url) // Validate has checked it
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	t := &transaction{db: sql.OpenDB(connector)}
	ctx, t.cancel = context.WithCancel(ctx)
	t.Tx, err = t.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return nil, errors.Join(explainConnect(err), t.Close())
	}
	lockSeconds := max(1, int64(cmp.Or(lockTimeout, 10*time.Minute).Seconds()))
	if _, err := t.ExecContext(ctx, fmt.Sprintf(sessionSettings, lockSeconds)); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Close ends the transaction and its connection.
func (t *transaction) Close() error {
	t.cancel()
	_ = t.db.Close() // nothing was written
	return nil
}
