package file

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// The values of Source.Format.
const (
	CSV     = "csv"
	TSV     = "tsv"
	JSONL   = "jsonl"
	Parquet = "parquet"
	XLSX    = "xlsx"
)

// The first bytes of the formats that are not text.
const (
	parquetMagic = "PAR1\x15"
	zipMagic     = "PK\x03\x04"
	oldXLSMagic  = "\xd0\xcf\x11\xe0"
	gzipMagic    = "\x1f\x8b"
)

var extensions = map[string]string{
	".csv": CSV, ".psv": CSV, ".tsv": TSV, ".tab": TSV, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
	".parquet": Parquet, ".pq": Parquet, ".xlsx": XLSX, ".xlsm": XLSX,
}

var jsonStart = regexp.MustCompile(`^\x{feff}?\s*(\{|\[\s*[{\]])`)

// extension returns a path's extension in lower case, without that of gzip.
func extension(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
}

// IsPath reports a name that is surely meant for a file, and not for a table.
func IsPath(name string) bool {
	return name == Stdin || extensions[extension(name)] != "" || extension(name) == ".zip" ||
		strings.ContainsAny(name, `/\`) || strings.Contains(name, DateMark)
}

// formatOf returns the format of a file with this name and these first bytes.
func formatOf(name string, head []byte) string {
	// No text starts with the magic bytes, whatever the file is called.
	switch {
	case bytes.HasPrefix(head, []byte(parquetMagic)):
		return Parquet
	case bytes.HasPrefix(head, []byte(zipMagic)), bytes.HasPrefix(head, []byte(oldXLSMagic)):
		return XLSX
	case extensions[extension(name)] != "":
		return extensions[extension(name)]
	case jsonStart.Match(head):
		return JSONL
	}
	return CSV
}

// At returns the file at path, to be read with the settings of s that suit it.
// Format and Sheet hold only for the same extension, or for standard input.
func (s Source) At(path string) Source {
	other := s
	other.Path = path
	if path == Stdin || s.Path == Stdin || extension(path) == extension(s.Path) {
		return other
	}
	other.Format, other.Sheet = "", ""
	switch extensions[extension(path)] {
	case JSONL, Parquet:
		other.Header, other.Footer = 0, 0
		fallthrough
	case XLSX:
		other.Separator, other.Quote, other.Escape = "", "", ""
	}
	return other
}

// checkSuits refuses the settings that a format has no use for.
func (s Source) checkSuits(format string) error {
	switch {
	case format == CSV || format == TSV:
		return nil
	case s.Separator != "" || s.Quote != "" || s.Escape != "":
		return fmt.Errorf("the source's separator, quote and escape are for CSV and TSV, not %s; remove them", format)
	case format != XLSX && (s.Header > 0 || s.Footer > 0):
		return fmt.Errorf("the source's header and footer are for CSV, TSV and Excel, not %s; remove them", format)
	}
	return nil
}
