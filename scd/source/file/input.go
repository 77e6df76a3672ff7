package file

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/klauspost/compress/gzip"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errChanged = errors.New("the file changed while it was being read; load it again once it is complete")

const (
	// headSize is how many first bytes may tell a file's format.
	headSize   = 512
	bufferSize = 64 << 10
)

// input is a file's bytes, unpacked.
type input struct {
	// head is the first few of them.
	head []byte
	// name is the file's, or that of the file in its zip.
	name string

	ctx     context.Context
	file    *os.File // nil for a pipe
	stamp   stamp
	pipe    *pipe
	member  *zip.File // nil unless the file is a zip of one file
	zipSize int64
	// held is all the bytes, if whole had to read them.
	held   []byte
	packed bool
	raw    counter
	bytes  *bufio.Reader
}

func openInput(ctx context.Context, s Source) (*input, error) {
	in := &input{ctx: ctx, name: s.Path}
	if err := in.start(s); err != nil {
		_ = in.close()
		return nil, err
	}
	return in, nil
}

func (in *input) start(s Source) error {
	if err := in.open(s.Path); err != nil {
		return err
	}
	if s.listed != (stamp{}) && s.listed != in.stamp {
		return errChanged
	}
	if err := in.rewind(); err != nil {
		return err
	}
	if !bytes.HasPrefix(in.head, []byte(zipMagic)) {
		return nil
	}
	data, err := in.whole()
	if err != nil {
		return err
	}
	in.member, err = onlyMember(data)
	if in.member == nil {
		return err
	}
	in.name, in.zipSize, in.held = in.member.Name, data.Size(), nil
	return in.rewind()
}

func (in *input) open(path string) error {
	if path == Stdin {
		in.pipe = pipeAt(path)
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("there is no such file; check its path")
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("this is a folder; name a file, or a pattern such as inbox/customers_{date}.csv")
	case !info.Mode().IsRegular():
		in.pipe = pipeAt(path)
		return nil
	}
	in.file, err = os.Open(path) //nolint:gosec // the path is the user's choice
	if err != nil {
		return err
	}
	info, err = in.file.Stat()
	if err == nil {
		in.stamp = stampOf(info)
	}
	return err
}

// rewind goes to the first byte.
func (in *input) rewind() error {
	in.raw = counter{ctx: in.ctx}
	switch {
	case in.member != nil:
		return in.rewindMember()
	case in.pipe != nil:
		in.raw.Reader = in.pipe.replay(in.ctx)
	default:
		in.raw.Reader = io.NewSectionReader(in.file, 0, math.MaxInt64)
	}
	in.bytes = bufio.NewReaderSize(&in.raw, bufferSize)
	if magic, _ := in.bytes.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		unpacked, err := gzip.NewReader(in.bytes)
		if err != nil {
			return damaged("gzip file", err)
		}
		in.unpack("gzip file", unpacked, &in.raw.size)
	}
	return in.peekHead()
}

func (in *input) peekHead() error {
	head, err := in.bytes.Peek(headSize)
	in.head = bytes.Clone(head)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// whole returns all the bytes, for a format that is read from its end.
func (in *input) whole() (*io.SectionReader, error) {
	if in.file != nil && !in.packed {
		return io.NewSectionReader(in.file, 0, in.stamp.size), nil
	}
	if in.held == nil {
		data, err := io.ReadAll(io.LimitReader(in.bytes, record.MaxHeld+1))
		if err != nil {
			return nil, err
		}
		if len(data) > record.MaxHeld {
			return nil, errHeld
		}
		in.held = data
	}
	return io.NewSectionReader(bytes.NewReader(in.held), 0, int64(len(in.held))), nil
}

// lastPass says that nobody will rewind or open the input again.
func (in *input) lastPass() {
	if in.pipe != nil {
		in.pipe.spend()
	}
}

// checkUnchanged reports a file that was written to since it was opened.
func (in *input) checkUnchanged() error {
	if in.file == nil {
		return nil
	}
	info, err := in.file.Stat()
	if err == nil && (info.Size() != in.stamp.size || info.ModTime().UnixNano() != in.stamp.modified) {
		return errChanged
	}
	return err
}

func (in *input) close() error {
	if in.file != nil {
		return in.file.Close()
	}
	if in.pipe != nil {
		in.pipe.closeIfSpent()
	}
	return nil
}

// counter counts the bytes that are read, until its context ends.
type counter struct {
	io.Reader
	ctx  context.Context
	size int64
}

func (c *counter) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.Reader.Read(p)
	c.size += int64(n)
	return n, err
}
