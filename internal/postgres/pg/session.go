package pg

import "fmt"

// SessionValuesSQL has a whole session print values as every transaction of Begin does.
// It is for a connection that is never shared, as one that replicates.
func SessionValuesSQL() (sql string) {
	for _, s := range valueSettings {
		sql += fmt.Sprintf("set %s = '%s'; ", s.name, s.value)
	}
	return sql + "set client_encoding = 'UTF8'"
}
