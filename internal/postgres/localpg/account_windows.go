package localpg

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// serverAccount is always the caller's: pg_ctl gives up an administrator's rights itself.
func serverAccount(string) (*account, error) { return nil, nil }

// checkOwner leaves the decision to the folder's access list.
func checkOwner(string) error { return nil }

// makePrivateDir makes a folder whose access list names only the caller.
func (*account) makePrivateDir(dir string) error {
	if err := makeDir(dir, 0o700); err != nil {
		return err
	}
	caller, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:P(A;OICI;FA;;;" + caller.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	list, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	return windows.SetNamedSecurityInfo(dir, windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, list, nil)
}

func (*account) attributes() *syscall.SysProcAttr { return nil }

// detached gives a process a hidden console of its own, out of reach of Ctrl-C.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

func shortTempDir() string { return os.TempDir() }
