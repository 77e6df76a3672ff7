package file

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
)

// maxHashed is the size up to which a file is hashed whenever it is listed.
const maxHashed = 1 << 20

// open returns errChanged if the file is no longer as it was listed, or is not complete.
func (d dropped) open() (*os.File, error) {
	file, err := os.Open(d.path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (stampOf(info) != d.stamp || d.stamp.size == 0 || hasWriter(file)) {
		err = errChanged
	}
	if err != nil {
		_ = file.Close() // it was not read
		return nil, err
	}
	return file, nil
}

// digest returns the hash of a small file, and the stamp of a large one.
func (d dropped) digest(ctx context.Context) (string, error) {
	if d.stamp.size <= maxHashed {
		return d.hash(ctx)
	}
	file, err := d.open()
	if err != nil {
		return "", err
	}
	return d.stamp.String(), file.Close()
}

func (d dropped) hash(ctx context.Context) (string, error) {
	file, err := d.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, &counter{Reader: file, ctx: ctx})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// compareLarge is a large file's source.Snapshot.CompareContent. It records the
// stamp and the hash, so that the content decides and yet is read only after
// the stamp has changed.
func (d dropped) compareLarge(ctx context.Context, recorded string) (digest string, changed bool, err error) {
	recordedStamp, recordedHash, hashed := strings.Cut(recorded, " ")
	if hashed && recordedStamp == d.stamp.String() {
		return recorded, false, nil
	}
	hash, err := d.hash(ctx)
	if err != nil {
		return "", false, fmt.Errorf("%s: %w", d.path, err)
	}
	digest = d.stamp.String() + " " + hash
	if hashed {
		return digest, hash != recordedHash, nil
	}
	// A ledger may have only a stamp. A new mode or owner leaves its size and time of writing alone.
	return digest, !strings.HasPrefix(recordedStamp, d.stamp.written()), nil
}
