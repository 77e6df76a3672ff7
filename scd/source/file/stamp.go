package file

import (
	"fmt"
	"io/fs"
)

// stamp is what tells, without reading a file, that it was written to.
type stamp struct {
	size, modified int64
	// changed is when its inode last changed, which no copy can set back. It is
	// 0 where that is not known.
	changed int64
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano(), changed: changeTime(info)}
}

// String spells the stamp for the ledger. Stored digests depend on this form.
func (s stamp) String() string { return fmt.Sprint(s.written(), s.changed) }

// written is the start of String, which only a write or a touch changes.
func (s stamp) written() string { return fmt.Sprintf("%d:%d:", s.size, s.modified) }
