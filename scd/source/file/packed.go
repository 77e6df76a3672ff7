package file

import (
	"archive/zip"
	"bufio"
	"context"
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
		return nil, fmt.Errorf("the zip holds %d files, not one; unpack it, and load one of them", len(members))
	case members[0].Flags&encrypted != 0:
		return nil, errors.New("the zip has a password; unpack it, and load the file in it")
	}
	return members[0], nil
}

func (in *input) rewindMember() error {
	if err := record.CheckMember(in.member); err != nil {
		return err
	}
	unpacked, err := in.member.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return errors.New("the zip is not packed with the usual method, Deflate; unpack it, and load the file in it")
	} else if err != nil {
		return damaged("file", err)
	}
	in.unpack("file", unpacked, &in.zipSize)
	return in.peekHead()
}

func (in *input) unpack(kind string, unpacked io.Reader, packedSize *int64) {
	in.packed = true
	limited := &unpacker{ctx: in.ctx, kind: kind, unpacked: unpacked, packedSize: packedSize}
	in.bytes = bufio.NewReaderSize(limited, bufferSize)
}

// unpacker reads gzip or a zip's file within the limit on unpacked size.
type unpacker struct {
	ctx      context.Context
	kind     string // for messages
	unpacked io.Reader
	// packedSize grows as gzip is read.
	packedSize *int64
	size       int64
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.unpacked.Read(p)
	u.size += int64(n)
	switch {
	case u.ctx.Err() != nil:
		return n, u.ctx.Err()
	case err == nil:
		return n, record.CheckUnpacked(*u.packedSize, u.size)
	case errors.Is(err, io.EOF):
		return n, err
	}
	return n, damaged(u.kind, err)
}

// damaged does not wrap its cause, which may be io.EOF and is no end of the rows.
func damaged(kind string, cause error) error {
	return fmt.Errorf("the %s is cut short or damaged (%s); copy or export it again", kind, cause.Error())
}
