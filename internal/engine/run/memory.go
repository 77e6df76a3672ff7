package run

import (
	"cmp"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/cespare/xxhash/v2"
)

// Memory is the most bytes that a run may use. Its methods share that out.
type Memory int64

const (
	// fixedBytes is what a run takes beside its caches: the program, its buffers and its batches.
	fixedBytes = 64 << 20
	// KeyBytes is what a cache takes for one key, or for one version of it.
	KeyBytes = 100

	minShards, maxShards = 64, 1024
)

// MemoryOf returns the memory that an option allows. Zero means DefaultMemory.
func MemoryOf(option int64) Memory { return Memory(cmp.Or(option, DefaultMemory())) }

// DefaultMemory is half of the container's memory, or else of the machine's.
var DefaultMemory = sync.OnceValue(func() int64 {
	limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil || limit == 0 {
		return 1 << 30
	}
	return int64(limit / 2)
})

// CacheBytes returns how large a run's caches may be together. There is always room for one key.
func (m Memory) CacheBytes() int64 { return max(int64(m)-fixedBytes, int64(m)/4, KeyBytes) }

// CacheKeys returns how many keys fit in CacheBytes.
func (m Memory) CacheKeys() int64 { return m.CacheBytes() / KeyBytes }

// spareBytes returns how much a run with about so many keys can give to what merely saves time.
// It is nothing unless the cache has room to spare even if the estimate is far too low.
func (m Memory) spareBytes(keys int64) int64 {
	const most = 512 << 20
	if 8*keys > m.CacheKeys() {
		return 0
	}
	return min(m.CacheBytes()/8, most)
}

// BatchRows returns how many rows to handle at once, where each batch may cost a pass over a table.
func (m Memory) BatchRows() int { return int(min(max(m/4096, 1), 128<<10)) }

// BatchBytes returns how many bytes of values to gather before they are written.
func (m Memory) BatchBytes() int { return int(min(max(m/32, 1), 16<<20)) }

// Shards divides keys into parts by their hash.
type Shards struct {
	Count int
	// Level makes each division independent of the one that it refines.
	Level uint64
}

// Shards returns a division of about so many keys, or of an unknown number for 0, into parts that each fit.
func (m Memory) Shards(keys int64) Shards {
	if keys == 0 {
		return Shards{Count: 4 * minShards}
	}
	return Shards{Count: int(min(max(8*keys/m.CacheKeys(), minShards), maxShards))}
}

// Of returns the part that a key belongs to.
func (s Shards) Of(key []byte) int {
	var hash xxhash.Digest
	hash.ResetWithSeed(s.Level)
	_, _ = hash.Write(key) // it cannot fail
	return int(hash.Sum64() % uint64(s.Count))
}
