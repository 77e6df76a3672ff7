package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd/source/mysql"
)

func TestABadURLShowsNoPassword(t *testing.T) {
	for _, url := range []string{
		"mysql://me:12/hunter@db/hr", "mysql://me:12?hunter@db/hr", "mysql://me:12#hunter@db/hr", "mysql://me:%hunter@db/hr",
		"mysql://me@db/hr?password=hunter", "mysql://me:hunter@db/hr?allowAllFiles=true", "me:hunter@tcp(db)/hr",
	} {
		if err := (mysql.Source{URL: url, Table: "t"}).Validate(); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func ExampleSource() {
	staff := mysql.Source{URL: "mariadb://reader@hr.example.com/hr?tls=true", Table: "staff", OrderBy: []string{"changed_at"}}
	fmt.Println(mysql.IsURL(staff.URL), staff.Validate())
	// Output: true <nil>
}
