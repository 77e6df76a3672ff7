package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func serviceOf(t *testing.T, yaml string) (Service, error) {
	c, err := Parse(filepath.Join("etc", DefaultFile), []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return c.Service()
}

func TestServiceDefaults(t *testing.T) {
	t.Setenv("DIMLOAD_TOKEN", "from-env\n")
	t.Setenv("DIMLOAD_TOKEN_FILE", "")
	want := Service{Listen: "127.0.0.1:8080", Token: "from-env", TokenFile: filepath.Join("etc", ".dimload", "token"),
		MaxLoads: 4, Retries: 5, Timeout: 6 * time.Hour, Grace: 25 * time.Second}
	if got, err := serviceOf(t, ""); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	want.Token, want.TokenFile, want.Retries, want.Grace = "own", filepath.Join("etc", "t"), 0, 0
	if got, err := serviceOf(t, "serve: {token: own, token_file: t, retries: 0, grace: 0s}"); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestServiceRefuses(t *testing.T) {
	for _, setting := range []string{
		"listen: 8080", "listen: 'host:99999'", "max_loads: 0", "retries: -1", "timeout: 0s", "timeout: 60", "grace: -1s",
		"webhook: hooks.example/SECRET", "token: ${DIMLOAD_NO_SUCH_NAME}",
	} {
		name, _, _ := strings.Cut(setting, ":")
		_, err := serviceOf(t, "serve:\n  "+setting)
		if err == nil || !strings.Contains(err.Error(), "line 2: serve."+name) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v", setting, err)
		}
	}
}
