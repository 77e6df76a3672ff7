package file

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// onlyMember returns the one file in a zip, or nil if the zip is a workbook.
func onlyMember(data *io.SectionReader) (*zip.File, error) {
	archive, err := record.OpenZip(data)
	if errors.Is(err, record.ErrParts) {
		return nil, err
	} else if err != nil {
		return nil, damaged("file", err)
	}
	var members []*zip.File
	for _, member := range archive.File {
		name := strings.ReplaceAll(member.Name, `\`, "/")
		switch {
		case strings.EqualFold(name, "_rels/.rels"):
			return nil, nil
		case name == "mimetype":
			return nil, errors.New("the file is an OpenDocument; save it as .xlsx or CSV")
		case strings.HasSuffix(name, "/"), strings.HasPrefix(name, "__MACOSX/"), path.Base(name) == ".DS_Store":
		default:
			members = append(members, member)
		}
	}
	const encrypted = 1 // the flag's bit
	switch {
	case len(members) != 1:
		return nil, fmt.Errorf("the zip holds %d files, not one; unpack it, and load the file that you need", len(members))
	case members[0].Flags&encrypted != 0:
		return nil, errors.New("the zip has a password; unpack it, and load the file in it")
	}
	return members[0], nil
}
