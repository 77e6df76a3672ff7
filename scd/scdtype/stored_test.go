package scdtype_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/dimload/dimload/scd/scdtype"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/postgres"
)

// Warehouses hold this form, so a field's name in it must never change.
const storedForm = `{"dimension":{"name":"staff","table":"dw.staff","key":["id"],"include":["pay"],"exclude":["pin"],` +
	`"columns":[{"name":"pay","type":"numeric","from":["salary"],"change":"history","previous":"was","current":"now",` +
	`"ignore_nulls":true,"optional":true}],"duplicates":"last","missing":"close","max_missing":"5%","max_changed":"9",` +
	`"max_rejects":3,"effective_at":"at","deleted_when":{"column":"op","equals":"D"},"late":"error",` +
	`"first_start":"1900-01-01T00:00:00Z","new_columns":"fill","meta":{"surrogate_key":"sk","checksum":"sum",` +
	`"start":"since","end":"until","open_end":"null","current_flag":"cur","version":"n","flag_values":["Y","N"],` +
	`"like":"dbt"},"distribute_by":"id"},"zone":"Europe/Oslo","computed":true}`

func stored(t *testing.T) *scdtype.StoredSettings {
	var settings scdtype.StoredSettings
	if err := json.Unmarshal([]byte(storedForm), &settings); err != nil {
		t.Fatal(err)
	}
	return &settings
}

func TestStoredSettingsKeepTheirFormAndHoldNoSource(t *testing.T) {
	settings := stored(t)
	settings.Dimension.Sources = []source.Source{postgres.Source{URL: "postgres://me:secret@db/hr"}}
	settings.Dimension.Zone = time.UTC
	if got, err := json.Marshal(settings); err != nil || string(got) != storedForm {
		t.Errorf("got %s (%v)\nwant %s", got, err, storedForm)
	}
}

func TestRenamingColumnsKeepsAnExcludedOneOutUnderBothNames(t *testing.T) {
	settings := stored(t)
	settings.RenameColumns(strings.ToUpper)
	d := settings.Dimension
	got := []string{d.Key[0], d.Include[0], d.Exclude[0], d.EffectiveAt, d.Columns[0].Previous, d.Meta.End, d.DeletedWhen.Column}
	if want := []string{"ID", "PAY", "PIN", "AT", "WAS", "UNTIL", "op"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if want := (scdtype.Column{Name: "PIN", From: []string{"pin"}}); !reflect.DeepEqual(d.Columns[1], want) {
		t.Errorf("got %+v, want %+v", d.Columns[1], want)
	}
}
