package localpg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAdviceFitsTheSystem(t *testing.T) {
	for _, system := range []struct{ manager, server, client string }{
		{"apk", "`apk add postgresql17`", "`apk add postgresql17-client`"},
		{"apt-get", "`apt-get install postgresql`", "`apt-get install postgresql-client`"},
		{"unheard-of", "this system's package manager", "this system's package manager"},
	} {
		path := t.TempDir()
		must(t, os.WriteFile(filepath.Join(path, system.manager), nil, 0o755))
		t.Setenv("PATH", path)
		server, client := installAdvice(0, false), installAdvice(0, true)
		if !strings.Contains(server, system.server) || !strings.Contains(client, system.client) {
			t.Errorf("with %s and no sudo:\n%s\n%s", system.manager, server, client)
		}
	}
}
