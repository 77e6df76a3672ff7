package postgres

import (
	"context"

	"github.com/dimload/dimload/scd/source"
)

// Check implements source.Checker. The server looks at the role's grants only when it runs a statement.
func (s Source) Check(ctx context.Context, req source.Request) error {
	session, err := s.Session(ctx, req)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, err := range session.Where("false", nil) {
		return err
	}
	return nil
}
