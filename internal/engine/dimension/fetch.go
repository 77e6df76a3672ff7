package dimension

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/dimload/dimload/checksum"
	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/schema"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/internal/postgres/pg"
	"github.com/dimload/dimload/internal/postgres/target"
	"github.com/dimload/dimload/scd/row"
)

// wantedKey is a key to plan, and what has been fetched for it.
type wantedKey struct {
	// key begins with the natural key. If it is nil, fetch reads it from the version id.
	key row.Row
	id  int64
	// from is the time of the run's earliest observation of the key.
	from row.Time
	// activeOnly means that id is the active version, and that the run has one
	// observation of the key, after that version's start. fetch clears it if the rules need more.
	activeOnly bool
	// unknown means that no cache has said whether the key is active. fetch finds its active version by the key.
	unknown bool
	// logged means that the run reads a log.
	logged bool

	versions, images []spill.Place
	events           []history.Event
	hasActive        bool
}

// fetcher reads what the rules need for a batch of keys. Nothing tells how large
// their versions are before they come, so they wait in a log that spills to disk.
type fetcher struct {
	run    *run.Run
	held   *run.Table
	layout *schema.Layout
	reader sideReader
	// ledgerPast is read when the first late key needs it.
	ledgerPast *ledger.Past

	log     spill.Log
	records spill.Reader
	// fetched has the IDs of the batch's versions and events.
	fetched history.Marks

	// These are reused from key to key.
	stored       history.Key
	record, data []byte
	values       row.Row
	hasher       checksum.Hasher
}

func newFetcher(r *run.Run, held *run.Table, l *schema.Layout) *fetcher {
	return &fetcher{run: r, held: held, layout: l, reader: newSideReader(r, held, l), fetched: history.NewMarks()}
}

func (f *fetcher) close() {
	f.reader.close()
	f.log.Close()
}

// fetch reads the keys' versions and events. For the common change that is only
// the active version, which also guards against a checksum that is not dimload's.
func (f *fetcher) fetch(ctx context.Context, keys []wantedKey) error {
	f.log.Reset()
	f.records.Reset(&f.log)
	f.fetched = history.NewMarks()
	book := f.held.Ledger
	if f.held.Empty && book.State.LastEvent == 0 {
		return nil
	}
	tx, err := f.reader.next(ctx, len(keys))
	if err != nil {
		return err
	}
	activeMayDo := !f.layout.Rules.NeedsAllVersions()
	for i := range keys {
		k := &keys[i]
		k.activeOnly = k.activeOnly && activeMayDo && k.from > book.LastSnapshot
	}
	if err := f.fetchByID(ctx, tx, keys); err != nil {
		return err
	}
	if err := f.fetchActive(ctx, tx, keys); err != nil {
		return err
	}
	if err := f.fetchEvents(ctx, keys); err != nil {
		return err
	}
	return f.fetchByKey(ctx, tx, keys)
}

// fetchByID reads versions by the old surrogate keys that the lookup gave.
func (f *fetcher) fetchByID(ctx context.Context, tx pgx.Tx, keys []wantedKey) error {
	var ids pg.Array
	byID := map[int64]*wantedKey{}
	for i := range keys {
		if k := &keys[i]; k.activeOnly && !k.unknown || k.key == nil {
			ids.AddInt(k.id)
			byID[k.id] = k
		}
	}
	if len(byID) == 0 {
		return nil
	}
	table, found := f.layout.Table, 0
	err := table.ByID(ctx, tx, &ids, func(v *target.Stored) error {
		found++
		k := byID[v.ID]
		if k.key == nil {
			k.key = v.Values[:table.Keys].Clone()
		}
		return f.keep(k, v)
	})
	if err == nil && found != len(byID) {
		return fmt.Errorf("%s does not identify the rows of %s; `dimload verify --repair` mends those that share a value",
			table.SurrogateKey.Name, table)
	}
	return err
}

// fetchActive reads the active versions of the keys that no cache has answered for.
func (f *fetcher) fetchActive(ctx context.Context, tx pgx.Tx, keys []wantedKey) error {
	table := f.layout.Table
	var wanted target.Keys
	for i := range keys {
		if k := &keys[i]; k.activeOnly && k.unknown {
			k.activeOnly = false
			wanted.Add(i, k.key[:table.Keys])
		}
	}
	return table.ActiveByKey(ctx, tx, &wanted, func(i int, v *target.Stored) error {
		k := &keys[i]
		if len(k.versions) > 0 {
			return twoActive(f.layout, v.Values)
		}
		k.activeOnly = v.Start < k.from && !history.IsSpecial(v.ID)
		return f.keep(k, v)
	})
}

func (f *fetcher) fetchEvents(ctx context.Context, keys []wantedKey) error {
	if f.held.Ledger.State.LastEvent == 0 {
		return nil
	}
	if len(keys) > 0 && keys[0].logged {
		return f.fetchLoggedEvents(ctx, keys)
	}
	if err := f.run.Writes.Wait(); err != nil {
		return err
	}
	return f.held.Ledger.Events(ctx, f.ledgerKeys(keys), func(i int, e history.Event) { f.keepEvent(&keys[i], e) })
}

func (f *fetcher) keepEvent(k *wantedKey, e history.Event) {
	k.events = append(k.events, e)
	k.activeOnly = k.activeOnly && !e.NeedsAllVersions(k.from)
	f.fetched.Events.Add(uint64(e.ID))
}

// fetchByKey reads all the versions of the keys for which the active one will not do.
func (f *fetcher) fetchByKey(ctx context.Context, tx pgx.Tx, keys []wantedKey) error {
	table := f.layout.Table
	var wanted target.Keys
	for i := range keys {
		if k := &keys[i]; !k.activeOnly && !f.held.Empty {
			k.versions = nil
			wanted.Add(i, k.key[:table.Keys])
		}
	}
	return table.ByKey(ctx, tx, &wanted, func(i int, v *target.Stored) error {
		k, active := &keys[i], v.End == history.Open
		if active && k.hasActive {
			return twoActive(f.layout, v.Values)
		}
		k.hasActive = k.hasActive || active
		return f.keep(k, v)
	})
}

// fetchImages adds the values that were overwritten, which only an undo or a correction needs.
func (f *fetcher) fetchImages(ctx context.Context, keys []wantedKey) error {
	if err := f.run.Writes.Wait(); err != nil {
		return err
	}
	var failed error
	err := f.held.Ledger.Images(ctx, f.ledgerKeys(keys), func(i int, image history.Image) {
		encoded, encodeErr := json.Marshal(image)
		place, appendErr := f.log.Append(encoded)
		keys[i].images, failed = append(keys[i].images, place), cmp.Or(failed, encodeErr, appendErr)
	})
	return cmp.Or(err, failed)
}

func (f *fetcher) ledgerKeys(keys []wantedKey) *pg.Array {
	var list pg.Array
	text := []byte{}
	for i := range keys {
		text = f.layout.AppendKey(text[:0], keys[i].key)
		list.Add(text)
	}
	return &list
}

func (f *fetcher) keep(k *wantedKey, v *target.Stored) error {
	if v.End == history.Open && !f.layout.Trusted {
		v.Sum, _ = f.layout.Restamp(&f.hasher, &v.Version)
	}
	f.record = appendVersion(f.record[:0], &v.Version, v.Handle)
	place, err := f.log.Append(f.record)
	k.versions = append(k.versions, place)
	f.fetched.Versions.Add(uint64(v.ID))
	return err
}

// past returns what earlier snapshots saw of the keys, if any of them is late enough to need that.
func (f *fetcher) past(ctx context.Context, keys []wantedKey) (_ history.Past, err error) {
	book := f.held.Ledger
	late := slices.ContainsFunc(keys, func(k wantedKey) bool { return k.from <= book.LastSnapshot })
	if !late || book.LastSnapshot == history.Never {
		return history.Past{}, nil
	}
	if f.ledgerPast == nil {
		if err := f.run.Writes.Wait(); err != nil {
			return history.Past{}, err
		}
		if f.ledgerPast, err = book.ReadPast(ctx); err != nil {
			return history.Past{}, err
		}
	}
	return f.ledgerPast.About(f.fetched), nil
}

// storedOf returns what was fetched for a key, which is valid until the next call.
// It adds the versions' surrogate keys to handles, where those are not their IDs.
func (f *fetcher) storedOf(k *wantedKey, handles map[int64]string) (_ *history.Key, err error) {
	f.stored = history.Key{Versions: f.stored.Versions[:0], Events: k.events, ActiveOnly: k.activeOnly}
	width, size := len(f.layout.Table.Values), 0
	for _, place := range k.versions {
		size += int(place.Size)
	}
	// The versions point into these slices, which therefore must not move.
	f.data = slices.Grow(f.data[:0], size)
	f.values = slices.Grow(f.values[:0], width*len(k.versions))[:width*len(k.versions)]
	for i, place := range k.versions {
		start := len(f.data)
		if f.data, err = f.records.Read(f.data, place); err != nil {
			return nil, err
		}
		v, handle := readVersion(f.data[start:], f.values[i*width:][:width:width])
		if handle != nil {
			handles[v.ID] = string(handle)
		}
		f.stored.Versions = append(f.stored.Versions, v)
	}

	f.stored.Images = make([]history.Image, len(k.images))
	for i, place := range k.images {
		if f.record, err = f.log.Read(f.record[:0], place); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(f.record, &f.stored.Images[i]); err != nil {
			return nil, err
		}
	}
	return &f.stored, nil
}

// appendVersion appends a version as a record of a log. Handle is its surrogate key, unless that is its ID.
func appendVersion(dst []byte, v *history.Version, handle row.Value) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(v.ID))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(v.Start))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(v.End))
	dst = append(dst, v.Sum[:]...)
	return v.Values.Pack(row.AppendValue(dst, handle))
}

// readVersion reads what appendVersion wrote, with the version's values in the given row.
func readVersion(record []byte, values row.Row) (v history.Version, handle row.Value) {
	v.ID = int64(binary.LittleEndian.Uint64(record))
	v.Start = row.Time(binary.LittleEndian.Uint64(record[8:]))
	v.End = row.Time(binary.LittleEndian.Uint64(record[16:]))
	v.Sum, v.Values = checksum.Sum(record[24:]), values
	first := row.Row{nil}
	values.Unpack(first.Unpack(record[24+len(v.Sum):]))
	return v, first[0]
}
