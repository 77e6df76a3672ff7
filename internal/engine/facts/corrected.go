package facts

import (
	"context"

	"github.com/dimload/dimload/internal/engine/run"
)

// warnOfCorrections names the drop folder's files that have changed since they were loaded. Nothing records
// which file a fact came from, so what such a file has dropped cannot be told from what an archived file
// or another tool brought, and has to stay.
func warnOfCorrections(ctx context.Context, r *run.Run, in *run.Input) (warnings []string, _ error) {
	if len(in.Files) == 0 || r.Table.Empty {
		return nil, nil
	}
	loaded, err := r.Table.Ledger.Files(ctx, r.Record.Name, nil)
	if err != nil {
		return nil, err
	}
	for _, file := range in.Files {
		recorded := loaded[file.Name]
		if recorded == "" || recorded == file.Digest {
			continue
		}
		_, changed, err := file.Compare(ctx, recorded)
		if err != nil {
			return nil, err
		}
		if changed {
			warnings = append(warnings, file.Name+" has changed since it was loaded, and any fact that it no longer has "+
				"stays as it was; delete such facts, or make a full load if an earlier file has them")
		}
	}
	return warnings, nil
}
