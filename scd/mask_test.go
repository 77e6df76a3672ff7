package scd_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dimload/dimload/scd"
	"github.com/dimload/dimload/scd/derive"
	"github.com/dimload/dimload/scd/source"
	"github.com/dimload/dimload/scd/source/file"
)

const maskKey = "0123456789abcdef0123456789abcdef"

func masked(value string) string {
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte(value))
	return hex.EncodeToString(mac.Sum(nil))
}

// mask turns the mask on for some columns.
func (b *bench) mask(names ...string) {
	b.dim.MaskKey = maskKey
	for _, name := range names {
		i := slices.IndexFunc(b.dim.Columns, func(c scd.Column) bool { return c.Name == name })
		if i < 0 {
			i, b.dim.Columns = len(b.dim.Columns), append(b.dim.Columns, scd.Column{Name: name})
		}
		b.dim.Columns[i].Mask = scd.MaskHash
	}
}

// nowhere checks that neither the dimension, nor its statistics, nor the ledger holds any of the texts.
func (b *bench) nowhere(texts ...string) {
	b.Helper()
	all := b.query(`select query_to_xml(format('select t::text from %I.%I t', schemaname, tablename), false, false, '')
		from pg_tables where schemaname = 'dimload' or tablename = 'dim'`)
	all = append(all, b.query("select s::text from pg_stats s where tablename like 'dim%' or schemaname = 'dimload'")...)
	for line := range strings.Lines(strings.Join(all, "\n")) {
		for _, text := range texts {
			if strings.Contains(line, text) {
				b.Fatalf("%q is still in %s", text, line)
			}
		}
	}
}

// fillWithSecrets leaves values that begin with Secret in every place that can hold one.
func (b *bench) fillWithSecrets() {
	b.Helper()
	b.dim.Columns = []scd.Column{
		{Name: "v", Type: "varchar(9)", Previous: "was", Current: "now"}, {Name: "name", Change: scd.ChangeOverwrite},
	}
	b.once(1, rows("id,v,name", "1,SecretA,Secret1", "2,Other,Other"))
	b.refuses(2, rows("id,v,name", "1,SecretTooLong,"), "SecretTooLong")
	b.dim.MaxRejects = 1
	b.once(3, rows("id,v,name", "1,SecretB,Secret2", "1,SecretTooLong,Secret3"))
	b.exec("analyze")
}

func TestMaskingLeavesNoClearValue(t *testing.T) {
	for name, create := range map[string]string{
		"plain": "select 1",
		"partitioned": `create table dim (dim_key bigint, id text, v varchar(9), name text, was varchar(9), now varchar(9),
				checksum text, start_date timestamp, end_date timestamp) partition by hash (id);
			create table dim0 partition of dim for values with (modulus 1, remainder 0)`,
		"text keys, no checksum": "create table dim (dim_key text, id text, start_date timestamp, end_date timestamp)",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.exec(create)
			b.dim.Views = true
			b.fillWithSecrets()
			checksums := b.query("select coalesce(to_jsonb(dim) ->> 'checksum', 'Secret') from dim")

			b.mask("v", "name")
			b.counts(b.load(4, rows("id,v,name", "1,SecretB,Secret2")), scd.Counts{Read: 1, Unchanged: 1})
			b.nowhere(append(checksums, "Secret", "Other", maskKey)...)
			b.has("1 "+masked("SecretA")+" 1 3", "1 "+masked("SecretB")+" 3 open", "2 "+masked("Other")+" 1 open")
			b.expect("select was, now from dim_current where id = '1'", masked("SecretA")+"|"+masked("SecretB"))

			b.counts(b.load(5, rows("id,v,name", "2,SecretC,Other")), scd.Counts{Read: 1, Changed: 1})
			b.undo(0)
			b.undo(0)
			b.expect("select v, name from dim where id = '1'", masked("SecretA")+"|"+masked("Secret1"))
			b.sound()
		})
	}
}

func TestAMaskedValueIsInNoMessage(t *testing.T) {
	b := newBench(t)
	b.dim.Columns = []scd.Column{{Name: "v", Type: "inet"}, {Name: "n", Type: "integer"}}
	b.mask("v")
	computed, err := (&derive.Mapping{Columns: []derive.Column{{Name: "n", Expr: "int(v)"}}}).Apply(rows("id,v", "1,Secret"))
	if err != nil {
		t.Fatal(err)
	}
	bad := []source.Source{
		rows("id,v,n", "1,Secret,1"), rows("id,v,n", "1,Secret,x"), rows("id,n,v", "1,x,Secret"),
		rows("id,n,v", "1,Secret"), computed,
	}
	for _, from := range bad {
		b.dim.MaxRejects = 0
		if _, err := b.try(scd.Options{}, from); err == nil || strings.Contains(err.Error(), "Secret") {
			t.Fatalf("got the error %v", err)
		}
		b.dim.MaxRejects = 1
		b.counts(b.once(1, from).Counts, scd.Counts{Read: 1, Rejected: 1})
	}
	b.nowhere("Secret")
}

func TestAMaskedColumnKeepsItsType(t *testing.T) {
	for _, migrates := range []bool{false, true} {
		t.Run(fmt.Sprint("migrate first: ", migrates), func(t *testing.T) {
			b := newBench(t)
			b.exec(`create table src (id int primary key, v numeric(8,2), ok boolean, born date);
				insert into src values (1, 9000, true, '1990-05-01'), (2, null, null, null)`)
			b.load(1, src)
			b.mask("v", "ok", "born")
			if migrates {
				b.dim.Sources = []source.Source{src}
				if _, err := b.Migrate(t.Context(), []scd.Dimension{b.dim}, true); err != nil {
					t.Fatal(err)
				}
			}
			b.counts(b.load(2, src), scd.Counts{Read: 2, Unchanged: 2})
			b.counts(b.load(3, rows("id,v,ok,born", "1,9000.0,yes,1 May 1990")), scd.Counts{Read: 1, Unchanged: 1})
			b.has("1 "+masked("9000")+" 1 open", "2 ~ 1 open")

			correction := scd.Correction{Key: []string{"1"}, From: day(2), Set: map[string]*string{"v": new("7.50")}}
			if _, err := b.Correct(t.Context(), b.dim, correction, scd.CorrectOptions{}); err != nil {
				t.Fatal(err)
			}
			b.has("1 "+masked("9000")+" 1 2", "1 "+masked("7.5")+" 2 open", "2 ~ 1 open")
		})
	}
}

func TestMaskRefusals(t *testing.T) {
	b := newBench(t)
	one := rows("id,v", "1,A")
	b.mask("v")
	b.load(1, one)
	refusals := map[string]string{"": "needs this key", "short": "too short", maskKey + "!": "another mask_key"}
	for key, words := range refusals {
		b.dim.MaskKey = key
		b.refuses(2, one, "mask_key", words)
	}
	b.exec("alter table dim rename v to w")
	b.dim.Columns = nil
	b.refuses(2, rows("id,w", "1,A"), "dim.w is masked")
	b.mask("id")
	b.refuses(2, one, "id is part of the key")
}

func TestADropFolderIsMaskedThoughNoFileIsDue(t *testing.T) {
	b := newBench(t)
	path := filepath.Join(t.TempDir(), "2024-01-01.csv")
	written := os.WriteFile(path, []byte("id,v\n1,Secret\n"), 0o600)
	if err := errors.Join(written, os.Chtimes(path, day(1), day(1))); err != nil {
		t.Fatal(err)
	}
	folder := file.Folder{Source: file.Source{Path: filepath.Join(filepath.Dir(path), file.DateMark+".csv")}}
	b.once(1, folder)
	b.mask("v")
	b.once(1, folder)
	b.has("1 " + masked("Secret") + " 1 open")
}

func TestExcludeSaysThatStoredValuesStay(t *testing.T) {
	for _, masks := range []bool{false, true} {
		t.Run(fmt.Sprint("mask: ", masks), func(t *testing.T) {
			b := newBench(t)
			secret := rows("id,v,name", "1,A,Secret")
			b.once(1, secret)
			b.dim.Exclude = []string{"name"}
			warnings := strings.Join(b.once(2, secret).Warnings, "")
			b.says(errors.New(warnings), "still in", "mask: hash", "--all-keys --columns name")
			if masks {
				b.mask("name")
			} else {
				b.eraseColumns(scd.EraseOptions{AllKeys: true, Columns: []string{"name"}})
			}
			if result := b.once(3, secret); result.Warnings != nil || result.Unchanged != 1 {
				t.Fatalf("got %+v", result)
			}
			b.nowhere("Secret")
			b.has("1 A 1 open")
		})
	}
}
