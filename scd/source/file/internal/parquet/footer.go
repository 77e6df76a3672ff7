package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/dimload/dimload/scd/source/file/internal/record"
)

const (
	maxFooter = 64 << 20
	// maxSchemaDepth allows for the root, and for the two nodes that a list takes.
	maxSchemaDepth = 2*record.MaxDepth + 1
)

var errFooter = fmt.Errorf("the footer is larger than the limit of %d MiB; write larger row groups", maxFooter>>20)

// checkFooter refuses an outsize schema before the library builds it, which
// costs the square of its depth.
func checkFooter(data *io.SectionReader) error {
	var tail [8]byte
	end := data.Size() - int64(len(tail))
	if _, err := data.ReadAt(tail[:], end); err != nil || string(tail[4:]) != "PAR1" {
		return damaged(errors.New("it does not end as Parquet does"))
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if size > maxFooter {
		return errFooter
	}
	encoded := make([]byte, size)
	if _, err := data.ReadAt(encoded, end-size); err != nil {
		return damaged(errors.New("its footer does not fit in it"))
	}
	var footer struct {
		Schema []struct {
			Children int32 `thrift:"5,optional"`
		} `thrift:"2,required"`
	}
	if err := thrift.NewDecoder(compact.NewReaderFromBytes(encoded)).Decode(&footer); err != nil {
		return damaged(err)
	}
	// The nodes are listed depth first. awaited has the children still to come on each level.
	var awaited []int32
	leaves := 0
	for _, node := range footer.Schema {
		for len(awaited) > 0 && awaited[len(awaited)-1] == 0 {
			awaited = awaited[:len(awaited)-1]
		}
		if len(awaited) > 0 {
			awaited[len(awaited)-1]--
		}
		if node.Children > 0 {
			awaited = append(awaited, node.Children)
		} else {
			leaves++
		}
		if len(awaited) > maxSchemaDepth {
			return record.ErrDepth
		}
		if leaves > record.MaxColumns {
			return record.ErrColumns
		}
	}
	return nil
}
