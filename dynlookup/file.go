package dynlookup

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/dimload/dimload/scd/row"
)

// A cache file is: the magic line; the format's version, in 32 bits; the sizes of
// the label, the starts and the groups, in 64 bits each; those three; and the
// CRC-32C of all that. Numbers are little-endian. Later formats must keep the
// magic line and the version where they are.
const (
	fileMagic   = "dimload cache\n"
	fileVersion = 1
	versionEnd  = len(fileMagic) + 4
	headSize    = versionEnd + 3*8
)

var (
	errDamaged = errors.New("the cache file is damaged or cut short")
	errNewer   = errors.New("the cache file is from a newer release")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// label says what a cache file was made for and from.
type label struct {
	Source      string      `json:"source"`
	Stamp       string      `json:"stamp"`
	Fingerprint string      `json:"fingerprint"`
	Shape       string      `json:"shape"`
	Columns     [][2]string `json:"columns"` // name and type
	Date        string      `json:"date_format"`
	Decimal     string      `json:"decimal"`
	// OwnEquality says that keys of citext and the like follow their type's =, and not their text.
	OwnEquality bool `json:"own_equality,omitzero"`
	// ASCIICase is that of its columns of citext.
	ASCIICase bool `json:"ascii_case,omitzero"`
}

func (s *Static) encode(w io.Writer, l label) error {
	l.Shape, l.Date, l.Decimal = s.shape, s.layout.Format.Date, s.layout.Format.Decimal
	for _, c := range s.layout.Columns {
		l.Columns = append(l.Columns, [2]string{c.Name, c.Type.Name})
		l.OwnEquality = l.OwnEquality || c.Type.HasLooseEquality()
		l.ASCIICase = l.ASCIICase || c.Type.ASCIICase
	}
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	head := binary.LittleEndian.AppendUint32([]byte(fileMagic), fileVersion)
	for _, size := range []int{len(text), len(s.starts), len(s.groups)} {
		head = binary.LittleEndian.AppendUint64(head, uint64(size))
	}
	sum := uint32(0)
	for _, part := range [][]byte{head, text, s.starts, s.groups} {
		if _, err := w.Write(part); err != nil {
			return err
		}
		sum = crc32.Update(sum, castagnoli, part)
	}
	return binary.Write(w, binary.LittleEndian, sum)
}

// isNewer reports whether a file that starts with head has a later format.
func isNewer(head []byte) bool {
	return len(head) >= versionEnd && bytes.HasPrefix(head, []byte(fileMagic)) &&
		binary.LittleEndian.Uint32(head[len(fileMagic):]) > fileVersion
}

// decode returns a cache that points into data.
func decode(data []byte) (*Static, label, error) {
	var l label
	if isNewer(data) {
		return nil, l, errNewer
	}
	end := len(data) - crc32.Size
	if end < headSize || !bytes.HasPrefix(data, binary.LittleEndian.AppendUint32([]byte(fileMagic), fileVersion)) ||
		crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, l, errDamaged
	}
	var parts [3][]byte
	rest := data[headSize:end]
	for i := range parts {
		size := binary.LittleEndian.Uint64(data[versionEnd+8*i:])
		if size > uint64(len(rest)) {
			return nil, l, errDamaged
		}
		parts[i], rest = rest[:size], rest[size:]
	}
	if len(rest) > 0 || len(parts[1]) < 8 || len(parts[1])%4 != 0 || json.Unmarshal(parts[0], &l) != nil {
		return nil, l, errDamaged
	}
	s := &Static{shape: l.Shape, starts: parts[1], groups: parts[2]}
	s.layout = Layout{Format: row.Format{Date: l.Date, Decimal: l.Decimal}, Printed: true}
	for _, c := range l.Columns {
		column := row.Column{Name: c[0]}
		if c[1] != "" {
			var err error
			if column.Type, err = row.ParseType(c[1]); err != nil {
				return nil, l, fmt.Errorf("%w: %w", errDamaged, err)
			}
			column.Type.ASCIICase = l.ASCIICase && strings.Contains(c[1], "citext")
		}
		s.layout.Columns = append(s.layout.Columns, column)
	}
	return s, l, nil
}
