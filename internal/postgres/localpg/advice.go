package localpg

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
)

// installer is a package manager, with the arguments that install the server and the client programs.
type installer struct{ program, server, client string }

// installCommand returns what installs the server, or its client programs, on this system.
// A major of 0 stands for any version. It is "" where no package manager is known.
func installCommand(major int, client bool) (command string, asRoot bool) {
	version := strconv.Itoa(cmp.Or(major, pinned.major))
	switch runtime.GOOS {
	case "darwin":
		return "brew install postgresql@" + version, false
	case "windows":
		return "winget install PostgreSQL.PostgreSQL." + version, false
	}
	debian := "postgresql"
	if major != 0 {
		debian += "-" + version
	}
	for _, manager := range []installer{
		{"dnf", "install postgresql-server", "install postgresql"},
		{"apk", "add postgresql" + version, "add postgresql" + version + "-client"},
		{"pacman", "-S postgresql", "-S postgresql"},
		{"zypper", "install postgresql-server", "install postgresql"},
		{"apt-get", "install " + debian, "install postgresql-client"},
	} {
		if !onPath(manager.program) {
			continue
		}
		if client {
			return manager.program + " " + manager.client, true
		}
		return manager.program + " " + manager.server, true
	}
	return "", false
}

func installAdvice(major int, client bool) string {
	command, asRoot := installCommand(major, client)
	how := "`" + command + "`"
	switch {
	case command == "":
		how = "this system's package manager"
	case !asRoot || os.Geteuid() == 0:
	case onPath("sudo"):
		how = "`sudo " + command + "`"
	default:
		how += " as root (in a container, when its image is built)"
	}
	return fmt.Sprintf("install it with %s, or set %s to the folder of its programs", how, binSetting)
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
