package facts

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/scdtype"
)

// A fact has the values of the last file that has its key. If no file has it any more, it is deleted.
// If that file is one that the load has not read, the load begins again and reads them all.

// claims sets the keys that a load has read, and those that its changed files had, against those of other files.
type claims struct {
	*folder
	shards int
	// Each record is a key's hash. It is followed by a position in parts for read, by one in unread for
	// elsewhere, and by the packed key for stored.
	formerly, read, elsewhere, stored spill.Buckets[int]
	record                            []byte
}

// claim says who has the last word on a key. The zero claim is nobody's, so its fact is lost.
type claim struct {
	read   *part
	unread *ledger.FactFile
}

// takeBack deletes the facts that changed files have lost, and makes sure that no fact has an outdated file's values.
func (f *folder) takeBack(ctx context.Context, w *writer, result *scdtype.Result) error {
	isLater := func(file ledger.FactFile) bool {
		return slices.ContainsFunc(f.parts, func(p part) bool { return p.isAmendedBy(&file) })
	}
	if f.run.Table.Empty || !slices.ContainsFunc(f.parts, part.corrects) && !slices.ContainsFunc(f.unread, isLater) {
		return nil
	}
	c := &claims{folder: f, shards: f.run.Memory.Shards(max(f.input.Read(), f.run.Table.Catalog.Rows)).Count}
	defer c.close()
	if err := c.gather(ctx, isLater); err != nil {
		return err
	}
	// A file that has only grown costs no pass over the other files, nor over the table.
	settled, err := c.allSettled()
	if err != nil || settled {
		return err
	}
	if f.input.Partial() {
		return run.ErrNeedsFull
	}
	if err := c.gatherUnread(ctx, func(file ledger.FactFile) bool { return !isLater(file) }); err != nil {
		return err
	}
	var stored int64
	err = f.deletion.eachStored(ctx, w.table, func(key, packed []byte) error {
		stored++
		c.record = append(binary.LittleEndian.AppendUint64(c.record[:0], xxhash.Sum64(key)), packed...)
		return c.stored.Append(c.shardOf(c.record), c.record)
	})
	for shard := 0; shard < c.shards && err == nil; shard++ {
		err = c.findLost(shard)
	}
	if err != nil {
		return err
	}
	if !w.dry {
		stored -= w.inserted
	}
	return f.deletion.apply(ctx, w.table, stored, result)
}

func (p part) corrects() bool { return p.changed && !p.incomplete }

// isAmendedBy reports whether a file comes later in the part's own folder.
func (p part) isAmendedBy(file *ledger.FactFile) bool {
	isFile := p.file != nil && p.file.Name != ""
	return isFile && file.Loader == p.file.Loader && file.Folder == p.file.Folder && file.At > p.file.At
}

func (c *claims) close() {
	for _, buckets := range []*spill.Buckets[int]{&c.formerly, &c.read, &c.elsewhere, &c.stored} {
		buckets.Close()
	}
}

func (c *claims) shardOf(record []byte) int { return int(number(record) % uint64(c.shards)) }

// spread divides a chunk of hashes among the shards, each with the position of its file.
func (c *claims) spread(into *spill.Buckets[int], position int, hashes []byte) error {
	for hash := range slices.Chunk(hashes, hashSize) {
		c.record = binary.LittleEndian.AppendUint64(append(c.record[:0], hash...), uint64(position))
		if err := into.Append(c.shardOf(hash), c.record); err != nil {
			return err
		}
	}
	return nil
}

func (c *claims) spreadFile(ctx context.Context, into *spill.Buckets[int], position int, file ledger.FactFile) error {
	return c.run.Table.Ledger.FileKeys(ctx, file, func(hashes []byte) error { return c.spread(into, position, hashes) })
}

// gather takes the keys that were read, those that the changed files had, and those of the wanted unread files.
func (c *claims) gather(ctx context.Context, wanted func(ledger.FactFile) bool) error {
	for i, p := range c.parts {
		if !p.corrects() {
			continue
		}
		if err := c.spreadFile(ctx, &c.formerly, i, *p.before); err != nil {
			return err
		}
	}
	if err := c.eachChunk(func(part int, hashes []byte) error { return c.spread(&c.read, part, hashes) }); err != nil {
		return err
	}
	return c.gatherUnread(ctx, wanted)
}

func (c *claims) gatherUnread(ctx context.Context, wanted func(ledger.FactFile) bool) error {
	for i, file := range c.unread {
		if !wanted(file) {
			continue
		}
		if err := c.spreadFile(ctx, &c.elsewhere, i, file); err != nil {
			return err
		}
	}
	return nil
}

// decide returns the claims on a shard's keys that were read, or that a changed file had.
func (c *claims) decide(shard int) (map[uint64]claim, error) {
	decided := map[uint64]claim{}
	err := c.formerly.Each(shard, func(record []byte) error {
		decided[number(record)] = claim{}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = c.read.Each(shard, func(record []byte) error {
		decided[number(record)] = claim{read: &c.parts[number(record[hashSize:])]}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return decided, c.elsewhere.Each(shard, func(record []byte) error {
		file := &c.unread[number(record[hashSize:])]
		old, concerned := decided[number(record)]
		overrules := old.read == nil || old.read.isAmendedBy(file)
		if concerned && overrules && (old.unread == nil || file.At > old.unread.At) {
			decided[number(record)] = claim{read: old.read, unread: file}
		}
		return nil
	})
}

// allSettled reports whether the load has read the last word on every key.
func (c *claims) allSettled() (bool, error) {
	for shard := range c.shards {
		decided, err := c.decide(shard)
		if err != nil {
			return false, err
		}
		for _, claim := range decided {
			if claim.read == nil || claim.unread != nil {
				return false, nil
			}
		}
	}
	return true, nil
}

// findLost adds a shard's lost facts to the deletion.
func (c *claims) findLost(shard int) error {
	decided, err := c.decide(shard)
	if err != nil {
		return err
	}
	return c.stored.Each(shard, func(record []byte) error {
		claim, concerned := decided[number(record)]
		switch {
		case claim.unread != nil:
			return c.unreadError(claim, record[hashSize:])
		case concerned && claim.read == nil:
			return c.deletion.add(record[hashSize:])
		}
		return nil
	})
}

// unreadError is about a fact whose values are in a file that the load has not read.
func (c *claims) unreadError(claim claim, packedKey []byte) error {
	if !c.input.FullWasAsked() {
		return run.ErrNeedsFull
	}
	key := c.input.Layout.DescribeKey(c.deletion.unpack(packedKey))
	switch {
	case claim.read != nil:
		return fmt.Errorf("%s would overwrite the fact %s, which the later file %s has amended; "+
			"put the later files back in the folder, so that they are read too",
			claim.read.file.Name, key, claim.unread.Name)
	case claim.unread.Name == "":
		return fmt.Errorf("a changed file has lost the fact %s, which the table had before, "+
			"with values that are not known; put its row back, or delete the fact yourself", key)
	}
	return fmt.Errorf("a changed file has lost the fact %s, so its row in %s counts; "+
		"put that file back in the folder, or delete the fact yourself", key, claim.unread.Name)
}
