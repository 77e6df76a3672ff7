package row

import "encoding/binary"

// AppendValue appends v in packed form: an unsigned varint that is 0 for NULL
// and otherwise the length plus one, then the bytes. Two lists of values pack
// to the same bytes only if they are equal.
func AppendValue(dst []byte, v Value) []byte {
	if v == nil {
		return append(dst, 0)
	}
	if len(v) < 0x7f {
		return append(append(dst, byte(len(v)+1)), v...)
	}
	return append(binary.AppendUvarint(dst, uint64(len(v))+1), v...)
}

// Pack appends every value of r in packed form.
func (r Row) Pack(dst []byte) []byte {
	for _, v := range r {
		dst = AppendValue(dst, v)
	}
	return dst
}

// Unpack points r's values into data, which Pack wrote, and returns the bytes
// that follow them.
func (r Row) Unpack(data []byte) []byte {
	for i := range r {
		size, head := int(data[0]), 1
		if size >= 0x80 {
			long, n := binary.Uvarint(data)
			size, head = int(long), n
		}
		if size == 0 {
			r[i], data = nil, data[1:]
			continue
		}
		end := head + size - 1
		r[i], data = data[head:end:end], data[end:]
	}
	return data
}
