package model

import (
	"encoding/hex"
	"strings"
	"time"

	"github.com/dimload/dimload/scd"
)

// eraseStep erases a key, whether or not it is there.
type eraseStep struct{ key key }

func drawErase(d *drawer) step { return eraseStep{key: key(d.IntN(int(allKeys)))} }

func (e eraseStep) run(w *world) {
	if !w.loaded {
		return
	}
	w.log("erase %v", e.key)
	var preview *scd.Erased
	erased, err := w.warehouse.Erase(w.ctx, w.dimensionForUpkeep(), w.keyValues(e.key), scd.EraseOptions{
		Confirm: func(shown scd.Erased) bool {
			preview = &shown
			return true
		},
	})
	if preview != nil && err != nil {
		fail("preview", "it did not foresee: %v", err)
	}

	m, versions := &w.model[e.key], int64(len(w.stored.versions[e.key]))
	if versions == 0 && m.erasedAt == 0 && err != nil {
		w.judge(mustFail(otherRefusal), err)
		return
	}
	var expected verdict
	// A key with no version may still be in a reject, a delete or the error of a refused run.
	if versions == 0 && m.erasedAt == 0 && !m.mentioned && w.refused == 0 {
		expected.add(mustFail(otherRefusal))
	}
	if !w.judge(expected, err) {
		return
	}
	if erased.Versions != versions || preview.Versions != versions || preview.Rejects != erased.Rejects {
		fail("preview", "of %d versions it showed %+v, and the erase did %+v", versions, *preview, erased)
	}
	*m = keyModel{erasedAt: instantOf(time.Now())}
	w.check()
	w.checkErasedKeysAreGone()
}

const ledgerAsText = `
	select query_to_xml(format('select t::text from dimload.%I t', tablename), false, false, '')
	from pg_tables where schemaname = 'dimload'`

// checkErasedKeysAreGone searches the ledger for the keys that no source has named since their erasure.
func (w *world) checkErasedKeysAreGone() {
	var secrets []string
	for k := range allKeys {
		if w.model[k].erasedAt == 0 || w.model[k].mentioned {
			continue
		}
		secrets = append(secrets, k.String()+"-")
		if spelt := w.settings.keyCells(k)[id]; !w.settings[compositeKey] && spelt != emptyText {
			secrets = append(secrets, spelt)
		}
	}
	if len(secrets) == 0 {
		return
	}
	for _, table := range w.exec("%s", ledgerAsText)[0].Rows {
		for line := range strings.Lines(string(table[0])) {
			for _, secret := range secrets {
				// Three bytes would turn up in a hash by chance, so only longer values are sought in bytea.
				inBytes := len(secret) > 4 && strings.Contains(line, hex.EncodeToString([]byte(secret)))
				if inBytes || strings.Contains(line, secret) {
					fail("erased", "the ledger still holds %q in %s", secret, line)
				}
			}
		}
	}
}
