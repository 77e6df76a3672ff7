package spill

// readAhead is how many bytes a Reader takes at once, where records are asked for in their order.
const readAhead = 32 << 10

// Reader reads a Log's records by their places. It spares a system call for each small record that follows the last.
type Reader struct {
	log *Log
	// window has the log's bytes from the offset start on.
	window []byte
	start  int64
}

// Reset begins to read a log, or the same one after its own Reset.
func (r *Reader) Reset(log *Log) { *r = Reader{log: log, window: r.window[:0]} }

// Read appends the record at a place to dst.
func (r *Reader) Read(dst []byte, place Place) ([]byte, error) {
	if place.Offset >= r.log.written || place.Size > readAhead {
		return r.log.Read(dst, place)
	}
	size, end := int64(place.Size), r.start+int64(len(r.window))
	if place.Offset < r.start || place.Offset+size > end {
		wanted := place
		if follows := r.start <= place.Offset && place.Offset <= end+headerSize; follows {
			wanted.Size = uint32(min(readAhead, r.log.written-place.Offset))
		}
		window, err := r.log.Read(r.window[:0], wanted)
		if err != nil {
			return dst, err
		}
		r.window, r.start = window, place.Offset
	}
	return append(dst, r.window[place.Offset-r.start:][:size]...), nil
}
