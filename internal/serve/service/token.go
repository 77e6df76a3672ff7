package service

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/rs/zerolog"

	"github.com/dimload/dimload/internal/cli/config"
)

const tokenAdvice = "set DIMLOAD_TOKEN, or name a file that can be written in DIMLOAD_TOKEN_FILE"

// findToken returns the token that is set, else the file's, which it makes if need be.
func findToken(log *zerolog.Logger, settings config.Service) (string, error) {
	if settings.Token != "" {
		log.Info().Msg("the token is that of serve.token or DIMLOAD_TOKEN")
		return settings.Token, nil
	}
	path, err := filepath.Abs(settings.TokenFile)
	if err != nil {
		return "", err
	}
	token, err := readToken(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeToken(path); err != nil {
			return "", fmt.Errorf("make a token in %s: %w; %s", filepath.Dir(path), err, tokenAdvice)
		}
		token, err = readToken(path)
	}
	if errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("read the token: %w; %s", err, tokenAdvice)
	}
	if err == nil {
		log.Info().Str("file", path).Msg("the token is in a file")
	}
	return token, err
}

func readToken(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	// Windows has no such bits: there the folder's access list decides.
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("others may read the token in %s; remove the file to get a new token, or chmod 600 it", path)
	}
	text, err := os.ReadFile(path)
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		err = fmt.Errorf("%s holds no token; remove the file to get a new one", path)
	}
	return token, err
}

// makeToken links a complete file into place, so that twins which start together agree.
func makeToken(path string) error {
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		// Others may pass through: a private server's account keeps its data here too.
		ignore := filepath.Join(dir, ".gitignore")
		if err := cmp.Or(os.MkdirAll(dir, 0o711), os.WriteFile(ignore, []byte("*\n"), 0o600)); err != nil {
			return err
		}
	}
	file, err := os.CreateTemp(dir, ".token-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(rand.Text() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
