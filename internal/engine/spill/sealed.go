package spill

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"io"
	"os"
)

// file is written from its start to its end, and can be read anywhere meanwhile.
type file interface {
	io.WriteCloser
	io.ReaderAt
}

func newFile(sealed bool) (file, error) {
	plain, err := create()
	if err != nil {
		return nil, err
	}
	if !sealed {
		return plain, nil
	}
	key := make([]byte, 32)
	_, _ = rand.Read(key)          // it cannot fail
	block, _ := aes.NewCipher(key) // nor can this, with a key of that size
	f := &sealedFile{File: plain, block: block}
	f.writer = cipher.StreamWriter{S: f.streamAt(0), W: plain}
	return f, nil
}

// sealedFile is encrypted in counter mode, which lets a read begin anywhere. Each has its own key.
type sealedFile struct {
	*os.File
	block  cipher.Block
	writer io.Writer
}

func (f *sealedFile) streamAt(offset int64) cipher.Stream {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(f.block, counter[:])
	stream.XORKeyStream(skipped[:], skipped[:offset%aes.BlockSize])
	return stream
}

func (f *sealedFile) Write(data []byte) (int, error) { return f.writer.Write(data) }

func (f *sealedFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(data, offset)
	f.streamAt(offset).XORKeyStream(data[:n], data[:n])
	return n, err
}
