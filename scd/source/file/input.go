package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/klauspost/compress/gzip"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

var errChanged = errors.New("the file changed while it was being read; load it again once it is complete")

// input is a file's bytes, unpacked.
type input struct {
	// head is the first few of them.
	head []byte

	ctx    context.Context
	file   *os.File // nil for a pipe
	stamp  stamp
	pipe   *pipe
	packed bool
	raw    counter
	bytes  *bufio.Reader
}

// openInput fails if listed is set and is no longer the file's state.
func openInput(ctx context.Context, path string, listed stamp) (*input, error) {
	in := &input{ctx: ctx}
	err := in.open(path)
	if err == nil && listed != (stamp{}) && listed != in.stamp {
		err = errChanged
	}
	if err == nil {
		err = in.rewind()
	}
	if err != nil {
		_ = in.close()
		return nil, err
	}
	return in, nil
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
	if in.file, err = os.Open(path); err != nil { //nolint:gosec // the path is the user's choice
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
	if in.pipe != nil {
		in.raw.Reader = in.pipe.replay(in.ctx)
	} else {
		in.raw.Reader = io.NewSectionReader(in.file, 0, math.MaxInt64)
	}
	in.bytes = bufio.NewReaderSize(&in.raw, 64<<10)
	if magic, _ := in.bytes.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(in.bytes)
		if err != nil {
			return damagedGzip(err)
		}
		in.packed, in.bytes = true, bufio.NewReaderSize(&unpacker{gzip: unpacked, raw: &in.raw}, 64<<10)
	}
	head, err := in.bytes.Peek(16)
	if in.head = bytes.Clone(head); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// whole returns all the bytes, for a format that is read from its end.
func (in *input) whole() (*io.SectionReader, error) {
	if in.file != nil && !in.packed {
		return io.NewSectionReader(in.file, 0, in.stamp.size), nil
	}
	data, err := io.ReadAll(io.LimitReader(in.bytes, record.MaxHeld+1))
	if len(data) > record.MaxHeld {
		err = errHeld
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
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

// unpacker reads gzip within the limit on unpacked size.
type unpacker struct {
	gzip *gzip.Reader
	raw  *counter
	size int64
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.gzip.Read(p)
	u.size += int64(n)
	switch {
	case err == nil:
		return n, record.CheckUnpacked(u.raw.size, u.size)
	case errors.Is(err, io.EOF), u.raw.ctx.Err() != nil:
		return n, err
	}
	return n, damagedGzip(err)
}

func damagedGzip(err error) error {
	return fmt.Errorf("the gzip file is cut short or damaged (%w); copy or export it again", err)
}
