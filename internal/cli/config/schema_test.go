package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
)

var update = flag.Bool("update", false, "rewrite "+schemaFile)

const schemaFile = "../../../dimload.schema.json"

func TestSchemaIsInStep(t *testing.T) {
	want, err := json.MarshalIndent(generateSchema(t), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(schemaFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(schemaFile); err != nil || string(got) != string(want) {
		t.Errorf("%s is out of date (%v); run: go test ./internal/cli/config -update", schemaFile, err)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	walkSchema(generateSchema(t), func(s *jsonschema.Schema) {
		for name, setting := range s.Properties.FromOldest() {
			if !strings.Contains(string(page), "| `"+name+"` |") {
				t.Errorf("docs/configuration.md has no table row for %s", name)
			}
			if setting.Description == "" {
				t.Errorf("the field for %s has no comment", name)
			}
		}
	})
}

// generateSchema describes what decode accepts.
func generateSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	r := &jsonschema.Reflector{FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, DoNotReference: true, Anonymous: true}
	if err := r.AddGoComments(reflect.TypeFor[Config]().PkgPath(), "."); err != nil {
		t.Fatal(err)
	}
	element := func(of reflect.Type) *jsonschema.Schema {
		s := r.ReflectFromType(of.Elem())
		s.Version, s.Description = "", ""
		return s
	}
	r.Mapper = func(of reflect.Type) *jsonschema.Schema {
		switch {
		case of.Implements(reflect.TypeFor[interface{ isNamed() }]()):
			return &jsonschema.Schema{Type: "object", AdditionalProperties: element(of)}
		case of.Kind() == reflect.Slice:
			return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{element(of), {Type: "array", Items: element(of)}}}
		}
		return nil
	}
	schema := r.Reflect(Config{})
	walkSchema(schema, loosen)
	schema.Title, schema.PatternProperties = DefaultFile, map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	return schema
}

// loosen lets a text be any YAML scalar, and any scalar be ${NAME}.
func loosen(s *jsonschema.Schema) {
	switch {
	case s.Type == "string" && s.Enum == nil:
		s.Type, s.Extras = "", map[string]any{"type": []string{"string", "number", "boolean", "null"}}
	case slices.Contains([]string{"string", "integer", "boolean"}, s.Type):
		s.AnyOf = []*jsonschema.Schema{{Type: s.Type, Enum: s.Enum}, {Type: "string", Pattern: `\$\{.+\}`}}
		s.Type, s.Enum = "", nil
	}
}

// walkSchema visits the schemas within s, then s.
func walkSchema(s *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if s == nil {
		return
	}
	for _, inner := range s.Properties.FromOldest() {
		walkSchema(inner, visit)
	}
	for _, inner := range append([]*jsonschema.Schema{s.Items, s.AdditionalProperties}, s.AnyOf...) {
		walkSchema(inner, visit)
	}
	visit(s)
}
