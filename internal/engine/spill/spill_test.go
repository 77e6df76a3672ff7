package spill_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/dimload/dimload/internal/engine/spill"
)

const records = 20000 // about 10 MB, which is more than is held in memory

func record(i int) []byte {
	return append(fmt.Append(nil, i, ":"), bytes.Repeat([]byte("x"), i%1000)...)
}

func TestLogKeepsRecordsInAFileWithNoName(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var log spill.Log
	defer log.Close()
	for i := range records {
		if _, err := log.Append(record(i)); err != nil {
			t.Fatal(err)
		}
	}
	if names, err := os.ReadDir(dir); err != nil || len(names) > 0 {
		t.Errorf("the temporary folder has %v (%v)", names, err)
	}
	n := 0
	err := log.Each(func(got []byte, place spill.Place) error {
		again, err := log.Read(nil, place)
		if want := record(n); !bytes.Equal(got, want) || !bytes.Equal(again, want) {
			t.Fatalf("record %d is %.20q and %.20q", n, got, again)
		}
		n++
		return err
	})
	if err != nil || n != records {
		t.Errorf("read %d records (%v), want %d", n, err, records)
	}
}

func TestReaderTakesRecordsInAnyOrder(t *testing.T) {
	var log spill.Log
	defer log.Close()
	var reader spill.Reader
	for _, step := range []int{1, 2, 7919, records - 1} {
		log.Reset()
		reader.Reset(&log)
		places := make([]spill.Place, records)
		for i := range places {
			var err error
			if places[i], err = log.Append(record(i + step)); err != nil {
				t.Fatal(err)
			}
		}
		for n := range records {
			i := n * step % records
			if got, err := reader.Read(nil, places[i]); err != nil || !bytes.Equal(got, record(i+step)) {
				t.Fatalf("in steps of %d, record %d is %.20q (%v)", step, i, got, err)
			}
		}
	}
}

func TestBucketsKeepOrder(t *testing.T) {
	const keys = 7
	var buckets spill.Buckets[int]
	defer buckets.Close()
	for i := range records {
		if err := buckets.Append(i%keys, record(i)); err != nil {
			t.Fatal(err)
		}
	}
	for key := range keys {
		next := key
		err := buckets.Each(key, func(got []byte) error {
			if !bytes.Equal(got, record(next)) {
				t.Fatalf("bucket %d has %.20q where record %d belongs", key, got, next)
			}
			next += keys
			return nil
		})
		length, _ := buckets.Size(key)
		if err != nil || next < records || length != int64(next/keys) {
			t.Errorf("bucket %d ended before record %d (%v), with the length %d", key, next, err, length)
		}
	}
}

func TestAViewOfASealedLogHasItsRecordsSoFar(t *testing.T) {
	log := spill.Log{Sealed: true}
	defer log.Close()
	var view *spill.Log
	for i := range records {
		if i == records/2 {
			view = log.View()
		}
		if _, err := log.Append(record(i)); err != nil {
			t.Fatal(err)
		}
	}
	n := 0
	err := view.Each(func(got []byte, place spill.Place) error {
		again, err := log.Read(nil, place)
		if want := record(n); !bytes.Equal(got, want) || !bytes.Equal(again, want) {
			t.Fatalf("record %d is %.20q and %.20q", n, got, again)
		}
		n++
		return err
	})
	if err != nil || n != records/2 {
		t.Errorf("read %d records (%v), want %d", n, err, records/2)
	}
}
