package localpg

import "os"

// account is whom root runs the server as, since PostgreSQL refuses to run as
// root. A nil account is the caller's own.
type account struct{ UID, GID uint32 }

// folderMode is for the caller's folders on the way to the server's: its
// account may pass through them, and nobody else may list them.
func (a *account) folderMode() os.FileMode {
	if a == nil {
		return 0o700
	}
	return 0o711
}
