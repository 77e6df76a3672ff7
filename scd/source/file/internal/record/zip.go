package record

import (
	"archive/zip"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/flate"
)

// maxDirectory is the most bytes in a zip's list of files, which is held in memory.
const maxDirectory = 8 << 20

// ErrParts is the error for a zip or workbook with too many files in it.
var ErrParts = fmt.Errorf("the zip's list of files is longer than the limit of %d MiB", maxDirectory>>20)

// OpenZip reads the list of files in a zip or a workbook.
func OpenZip(data *io.SectionReader) (*zip.Reader, error) {
	limited := &directoryReader{data: data, listing: true}
	archive, err := zip.NewReader(limited, data.Size())
	if err != nil {
		return nil, err
	}
	limited.listing = false
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return archive, nil
}

// CheckMember refuses a zip's file that would unpack past the limit. archive/zip holds it to its stated size.
func CheckMember(member *zip.File) error {
	packed, unpacked := min(member.CompressedSize64, math.MaxInt64), min(member.UncompressedSize64, math.MaxInt64)
	return CheckUnpacked(int64(packed), int64(unpacked))
}

// directoryReader limits what is read while the files are being listed.
type directoryReader struct {
	data    io.ReaderAt
	listing bool
	size    int
}

func (r *directoryReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.listing {
		r.size += len(p)
	}
	if r.size > maxDirectory {
		return 0, ErrParts
	}
	return r.data.ReadAt(p, offset)
}
