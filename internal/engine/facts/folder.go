package facts

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/dimload/dimload/internal/engine/intake"
	"github.com/dimload/dimload/internal/engine/run"
	"github.com/dimload/dimload/internal/engine/spill"
	"github.com/dimload/dimload/internal/postgres/ledger"
	"github.com/dimload/dimload/scd/row"
	"github.com/dimload/dimload/scd/scdtype"
)

const (
	// hashSize is the size of a key's hash, which is stored. chunkSize is that of a full chunk of them.
	hashSize  = 8
	chunkSize = hashSize << 16
)

// folder notes which facts each file of a drop folder has, so that one which changes can take back what it said.
type folder struct {
	run      *run.Run
	input    *run.Input
	deletion deletion
	// parts has one for each of the input's, and then perhaps one for the facts that the table had before any file.
	parts []part
	// unread has the files of earlier loads that this one does not read.
	unread []ledger.FactFile

	// chunks has records of a part's position and some of its keys' hashes. chunk is the one that is being filled.
	chunks spill.Log
	chunk  []byte
}

// part is a source that the load reads.
type part struct {
	// file is nil unless it is a drop folder's. before is nil unless the ledger has that file's keys.
	file, before *ledger.FactFile
	// changed means that its content is no longer that of before.
	changed bool
	// incomplete means that it may have keys which the load does not see.
	incomplete bool
}

// openFolder compares the input's files with those that the ledger knows. It comes before the first write.
func (l *loader) openFolder(
	ctx context.Context, r *run.Run, in *run.Input, t *table, result *scdtype.Result,
) (_ *folder, err error) {
	f := &folder{run: r, input: in, deletion: l.newDeletion(r, in), parts: make([]part, len(in.Parts))}
	var key []string
	for _, c := range t.columns[:in.Layout.Table.Keys] {
		key = append(key, c.Name+" "+c.Type.String())
	}
	f.unread, err = r.Table.Ledger.FactFiles(ctx, strings.Join(key, ", "), !l.options.DryRun)
	if err != nil {
		return f, err
	}
	isFirst := len(f.unread) == 0
	if err := f.matchFiles(ctx, result); err != nil || !isFirst || r.Table.Empty {
		return f, err
	}
	// No file may take back a fact that another tool, or another kind of source, has brought.
	f.parts = append(f.parts, part{file: new(ledger.FactFile)})
	return f, f.deletion.eachStored(ctx, t, func(key, _ []byte) error { return f.add(len(in.Parts), key) })
}

func (f *folder) matchFiles(ctx context.Context, result *scdtype.Result) error {
	name, others := f.run.Record.Name, f.run.OtherLoaders(f.input)
	loaded, err := f.run.Table.Ledger.Files(ctx, name, others)
	if err != nil {
		return err
	}
	for i := range f.parts {
		file, isFile := f.input.FileOf(i)
		if !isFile {
			continue
		}
		p := &f.parts[i]
		p.file = &ledger.FactFile{
			Loader: name, Folder: file.Folder, Name: file.InFolder, At: row.TimeOf(file.At), Digest: file.Digest,
		}
		p.incomplete = f.deletion.options.Partial
		recorded := loaded[file.Name].Digest
		// A fact that was renamed keeps its files.
		known := slices.IndexFunc(f.unread, func(old ledger.FactFile) bool {
			return old.Folder == file.Folder && old.Name == file.InFolder && !slices.Contains(others, old.Loader)
		})
		if known >= 0 {
			p.before, recorded = new(f.unread[known]), f.unread[known].Digest
			f.unread = slices.Delete(f.unread, known, known+1)
		}
		if recorded == "" || recorded == file.Digest {
			continue
		}
		_, changed, err := file.Compare(ctx, recorded)
		if err != nil {
			return err
		}
		p.changed = changed && p.before != nil
		if changed && p.before == nil {
			result.Warnings = append(result.Warnings, file.InFolder+" has changed, but it was loaded by an earlier "+
				"release or under another key, so any facts that it has lost stay; "+
				"delete those, or make a full load if an earlier file has them")
		}
	}
	return nil
}

func (f *folder) close() {
	f.chunks.Close()
	f.deletion.keys.Close()
}

// note takes a row of the source. A rejected one keeps its fact too.
func (f *folder) note(r *intake.Row) error {
	if r.Key == nil || r.Bad != nil && r.Bad.Doubtful {
		f.parts[r.Part].incomplete = true
		return nil
	}
	return f.add(r.Part, r.Key)
}

func (f *folder) add(part int, key []byte) error {
	if len(f.chunk) > 0 && (len(f.chunk) > chunkSize || number(f.chunk) != uint64(part)) {
		if err := f.endChunk(); err != nil {
			return err
		}
	}
	if len(f.chunk) == 0 {
		f.chunk = binary.LittleEndian.AppendUint64(f.chunk, uint64(part))
	}
	f.chunk = binary.LittleEndian.AppendUint64(f.chunk, xxhash.Sum64(key))
	return nil
}

// number reads the position or the hash with which a record begins.
func number(record []byte) uint64 { return binary.LittleEndian.Uint64(record) }

func (f *folder) endChunk() (err error) {
	if len(f.chunk) > 0 {
		_, err = f.chunks.Append(f.chunk)
	}
	f.chunk = f.chunk[:0]
	return err
}

func (f *folder) eachChunk(visit func(part int, hashes []byte) error) error {
	return f.chunks.Each(func(record []byte, _ spill.Place) error {
		return visit(int(number(record)), record[hashSize:])
	})
}

// finish takes back what the changed files have lost, once the writer has written what they have.
func (f *folder) finish(ctx context.Context, w *writer, result *scdtype.Result) error {
	if err := f.endChunk(); err != nil {
		return err
	}
	for _, p := range f.parts {
		if p.changed && p.incomplete && !f.deletion.options.Partial {
			result.Warnings = append(result.Warnings,
				p.file.Name+" has changed and took back no facts, since the key of a rejected row could not be read")
		}
	}
	if err := f.takeBack(ctx, w, result); err != nil || w.dry {
		return err
	}
	return f.record(ctx)
}

// record stores the files' keys. An incomplete file keeps its old ones too, for a later correction to take back.
func (f *folder) record(ctx context.Context) error {
	book := f.run.Table.Ledger
	for i, p := range f.parts {
		if p.before == nil {
			continue
		}
		if p.incomplete && !p.changed {
			f.parts[i].file = nil
			continue
		}
		if p.incomplete {
			err := book.FileKeys(ctx, *p.before, func(hashes []byte) error {
				f.chunk = append(binary.LittleEndian.AppendUint64(f.chunk, uint64(i)), hashes...)
				return f.endChunk()
			})
			if err != nil {
				return err
			}
		}
		if err := book.DropFileKeys(ctx, *p.before); err != nil {
			return err
		}
	}
	hasKeys := make([]bool, len(f.parts))
	err := f.eachChunk(func(part int, hashes []byte) error {
		if f.parts[part].file == nil {
			return nil
		}
		hasKeys[part] = true
		return book.AddFileKeys(ctx, *f.parts[part].file, hashes)
	})
	for i, p := range f.parts {
		if err == nil && p.file != nil && !hasKeys[i] {
			err = book.AddFileKeys(ctx, *p.file, nil)
		}
	}
	return err
}
