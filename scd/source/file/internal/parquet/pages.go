package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

// maxPageValues bounds what one page makes the library allocate.
const maxPageValues = 1 << 26

var (
	compact = new(thrift.CompactProtocol)

	errPageValues = fmt.Errorf("a page has more values than the limit of %d; write smaller pages", maxPageValues)
)

// pageSource is the file as the library reads it. It makes up for two faults
// of the library: it does not check a dictionary page's checksum, and it fails
// to decompress the no bytes that an empty version 2 page may have.
type pageSource struct {
	file *io.SectionReader
	// mended seems to follow the file. It has the current row group's chunks that had to be rewritten.
	mended   []byte
	buffered bufio.Reader
}

func (s *pageSource) ReadAt(p []byte, offset int64) (int, error) {
	if offset < s.file.Size() {
		return s.file.ReadAt(p, offset)
	}
	return bytes.NewReader(s.mended).ReadAt(p, offset-s.file.Size())
}

// page is a page's header, and where it and its data lie in their chunk.
type page struct {
	format.PageHeader
	start, dataStart, end int64
}

// prepare checks a row group's pages, and points it to mended chunks where need be.
func (s *pageSource) prepare(group *format.RowGroup) error {
	s.mended = s.mended[:0]
	for i := 0; i < len(group.Columns) && group.NumRows > 0; i++ {
		meta := &group.Columns[i].MetaData
		start := meta.DataPageOffset
		if meta.DictionaryPageOffset != 0 {
			start = meta.DictionaryPageOffset
		}
		if start < 0 || meta.TotalCompressedSize < 0 || meta.TotalCompressedSize > s.file.Size()-start {
			return damaged(errors.New("a column lies outside it"))
		}
		chunk := io.NewSectionReader(s.file, start, meta.TotalCompressedSize)
		empty, err := s.checkPages(chunk)
		if err != nil {
			return err
		}
		if len(empty) == 0 || meta.Codec == format.Uncompressed {
			continue
		}
		// The library finds the dictionary as the chunk's first page.
		moved := int64(len(s.mended))
		if err := s.mend(chunk, empty); err != nil {
			return err
		}
		meta.DictionaryPageOffset, meta.DataPageOffset = 0, s.file.Size()+moved
		meta.TotalCompressedSize = int64(len(s.mended)) - moved
	}
	return nil
}

// checkPages walks a chunk, and returns its empty version 2 pages.
func (s *pageSource) checkPages(chunk *io.SectionReader) (empty []page, err error) {
	for p := (page{}); p.end < chunk.Size(); {
		p, err = s.readHeader(chunk, p.end)
		if err != nil {
			return nil, damaged(err)
		}
		if err := record.CheckUnpacked(s.file.Size(), int64(p.UncompressedPageSize)); err != nil {
			return nil, err
		}
		v2 := p.DataPageHeaderV2.V
		if max(p.DataPageHeader.V.NumValues, p.DictionaryPageHeader.V.NumValues, v2.NumValues) > maxPageValues {
			return nil, errPageValues
		}
		if p.Type == format.DictionaryPage && p.CRC != 0 {
			sum := crc32.NewIEEE()
			_, err := io.Copy(sum, io.NewSectionReader(chunk, p.dataStart, p.end-p.dataStart))
			if err != nil || sum.Sum32() != uint32(p.CRC) { //nolint:gosec // the format stores its bits as signed
				return nil, damaged(errors.New("a dictionary fails its checksum"))
			}
		}
		levels := v2.RepetitionLevelsByteLength + v2.DefinitionLevelsByteLength
		if p.Type == format.DataPageV2 && p.CompressedPageSize == levels {
			empty = append(empty, p)
		}
	}
	return empty, nil
}

func (s *pageSource) readHeader(chunk *io.SectionReader, start int64) (page, error) {
	p := page{start: start}
	s.buffered.Reset(io.NewSectionReader(chunk, start, chunk.Size()-start))
	header := compact.NewReader(&s.buffered)
	if err := thrift.NewDecoder(header).Decode(&p.PageHeader); err != nil {
		return p, err
	}
	p.dataStart = start + int64(header.BytesRead())
	p.end = p.dataStart + int64(p.CompressedPageSize)
	if p.end < p.dataStart || p.end > chunk.Size() {
		return p, errors.New("a page lies outside its column")
	}
	return p, nil
}

// mend appends a copy of a chunk in which the empty pages say that they are not compressed.
func (s *pageSource) mend(chunk *io.SectionReader, empty []page) error {
	if int64(len(s.mended))+chunk.Size() > record.MaxHeld {
		return fmt.Errorf("a row group is larger than the limit of %d GiB; write smaller ones", record.MaxHeld>>30)
	}
	copied := int64(0)
	for _, p := range empty {
		if err := s.copyPart(chunk, copied, p.start); err != nil {
			return err
		}
		p.DataPageHeaderV2.V.IsCompressed.Set(false)
		header, err := thrift.Marshal(compact, &p.PageHeader)
		if err != nil {
			return damaged(err)
		}
		s.mended, copied = append(s.mended, header...), p.dataStart
	}
	return s.copyPart(chunk, copied, chunk.Size())
}

func (s *pageSource) copyPart(chunk *io.SectionReader, from, to int64) error {
	at, size := len(s.mended), int(to-from)
	s.mended = slices.Grow(s.mended, size)[:at+size]
	if _, err := io.ReadFull(io.NewSectionReader(chunk, from, to-from), s.mended[at:]); err != nil {
		return damaged(err)
	}
	return nil
}
