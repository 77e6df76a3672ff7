package spill

import "github.com/dimload/dimload/scd/row"

// bucketMemory is larger than a Log's, since it is divided among many lists.
const bucketMemory = 4 << 20

// Buckets sorts records into lists by a key, keeping their order within each.
// The zero Buckets is empty.
type Buckets[K comparable] struct {
	log      Log
	buckets  map[K]*bucket
	buffered int
}

type bucket struct {
	extents        []Place
	tail           []byte
	records, bytes int64
}

// Append adds a record to a key's list.
func (b *Buckets[K]) Append(key K, record []byte) error {
	into := b.buckets[key]
	if into == nil {
		into = new(bucket)
		if b.buckets == nil {
			b.buckets = map[K]*bucket{}
		}
		b.buckets[key] = into
	}
	into.tail = row.AppendValue(into.tail, record)
	into.records++
	into.bytes += int64(len(record))
	b.buffered += len(record)
	if b.buffered < bucketMemory {
		return nil
	}
	for _, each := range b.buckets {
		if len(each.tail) > 0 {
			place, err := b.log.Append(each.tail)
			if err != nil {
				return err
			}
			each.extents, each.tail = append(each.extents, place), nil
		}
	}
	b.buffered = 0
	return nil
}

// Size returns how many records a key has, and how many bytes they have together.
func (b *Buckets[K]) Size(key K) (records, bytes int64) {
	if from := b.buckets[key]; from != nil {
		return from.records, from.bytes
	}
	return 0, 0
}

// Each calls f with a key's records in order. A record is valid during its call.
func (b *Buckets[K]) Each(key K, f func(record []byte) error) (err error) {
	from := b.buckets[key]
	if from == nil {
		return nil
	}
	var data []byte
	record := make(row.Row, 1)
	for i := 0; i <= len(from.extents); i++ {
		if i == len(from.extents) {
			data = from.tail
		} else if data, err = b.log.Read(data[:0], from.extents[i]); err != nil {
			return err
		}
		for rest := data; len(rest) > 0; {
			rest = record.Unpack(rest)
			if err := f(record[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close frees the memory and disk that the records take.
func (b *Buckets[K]) Close() {
	b.log.Close()
	*b = Buckets[K]{}
}
