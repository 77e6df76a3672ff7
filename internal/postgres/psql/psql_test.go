package psql

import (
	"strings"
	"testing"
)

func TestPasswordAndSettingsGoToTheEnvironment(t *testing.T) {
	for _, name := range []string{"PGPASSWORD", "PGOPTIONS", "PGTZ"} {
		t.Setenv(name, "")
	}
	for _, test := range []struct{ target, connection, env string }{
		{"postgres://ann:s%40lt@db:5433/dw?sslmode=disable", "postgres://ann@db:5433/dw?sslmode=disable", "PGPASSWORD=s@lt"},
		{"postgresql://ann:salt@a:1,b:2/dw", "postgresql://ann@a:1,b:2/dw", "PGPASSWORD=salt"},
		{"postgres://db/dw?pass%77ord=salt&user=ann", "postgres://db/dw?user=ann", "PGPASSWORD=salt"},
		{"postgres://db:5432/dw?user=ann@corp&password=salt", "postgres://db:5432/dw?user=ann@corp", "PGPASSWORD=salt"},
		{`host=db password = 's \'lt' user=ann`, "host=db user=ann", "PGPASSWORD=s 'lt"},
		{"postgres://ann@/dw?host=%2Ftmp&search_path=a,%20b", "postgres://ann@/dw?host=%2Ftmp", `PGOPTIONS=-c search_path=a,\ b`},
	} {
		connection, env, err := split(test.target)
		if err != nil || connection != test.connection || strings.Join(env, "|") != test.env {
			t.Errorf("split(%q) = %q, %q, %v", test.target, connection, env, err)
		}
	}
}
