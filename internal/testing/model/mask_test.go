package model

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/dimload/dimload/scd"
)

const maskKey = "a key that is long enough to mask with"

// maskOf returns the mask of a column.
func (s settings) maskOf(c column) scd.Mask {
	if s[masked] && (c == city || c == name) {
		return scd.MaskHash
	}
	return ""
}

// clearValues has each value that a city or a name can have, by its hash.
var clearValues = sync.OnceValue(func() map[string]string {
	endings := []string{"oslo", "rome", "ann", "bo"}
	for serial := range 1000 {
		endings = append(endings, fmt.Sprint("n", serial))
	}
	values := map[string]string{}
	for k := range allKeys {
		for _, ending := range endings {
			value := fmt.Sprintf("%v-%s", k, ending)
			mac := hmac.New(sha256.New, []byte(maskKey))
			mac.Write([]byte(value))
			values[hex.EncodeToString(mac.Sum(nil))] = value
		}
	}
	return values
})

// unmasked returns the value that a hash stands for, so that all other checks hold under a mask too.
func unmasked(stored string) string { return cmp.Or(clearValues()[stored], stored) }

var (
	clearCity = regexp.MustCompile(`k\d-(oslo|rome)`)
	clearName = regexp.MustCompile(`k\d-(ann|bo|n\d)`)
)

// checkMasks searches the table and the ledger for clear values.
func (w *world) checkMasks() {
	if !w.settings[masked] || !w.loaded {
		return
	}
	stored := w.storedText()
	// A city that was excluded before the mask was turned on has none.
	if clearName.MatchString(stored) || clearCity.MatchString(stored) && !w.settings[cityExcluded] {
		fail("mask", "%s%s is still in the clear", clearName.FindString(stored), clearCity.FindString(stored))
	}
}

// storedText returns all that the dimension and the ledger hold.
func (w *world) storedText() string {
	var text strings.Builder
	for _, result := range w.exec("%s; select t::text from %s t", ledgerAsText, w.tableName()) {
		for _, line := range result.Rows {
			text.Write(line[0])
		}
	}
	return text.String()
}
