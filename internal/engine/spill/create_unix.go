//go:build !windows

package spill

import "os"

// create returns a file with no name, which ends with the process.
func create() (*os.File, error) {
	file, err := os.CreateTemp("", "dimload-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}
