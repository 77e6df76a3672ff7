package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/mattn/go-colorable"
	"golang.org/x/term"
)

// Style is a look that text has on a terminal.
type Style string

// The styles, as SGR parameters.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Stream is standard output or standard error. It is safe for concurrent use.
type Stream struct {
	// Terminal means that a person is reading, and Colour that styles show.
	Terminal, Colour bool

	mu  sync.Mutex
	out io.Writer
	err error
}

// NewStream returns a stream that uses colour on a terminal, unless NO_COLOR is set.
func NewStream(out io.Writer) *Stream {
	s := &Stream{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		s.Terminal, s.Colour = true, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		colorable.EnableColorsStdout(nil) // Windows consoles must be asked
	}
	return s
}

func (s *Stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(p)
	if s.err == nil {
		s.err = err
	}
	return n, err
}

// redirect sends later writes elsewhere, and returns where they went before.
func (s *Stream) redirect(to io.Writer) io.Writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out, to = to, s.out
	return to
}

// Err returns the first error of any write.
func (s *Stream) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Printf writes formatted text. Its caller passes users' text through Text or Paint.
func (s *Stream) Printf(format string, args ...any) { _, _ = fmt.Fprintf(s, format, args...) }

// Paint returns Text(text) in a style.
func (s *Stream) Paint(style Style, text string) string {
	if text = Text(text); !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// JSON writes a value as one line.
func (s *Stream) JSON(value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// encoding/json lets C1 controls and bidirectional marks through.
	safe := make([]byte, 0, line.Len())
	for _, r := range line.String() {
		if r != '\n' && drives(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = append(safe, string(r)...)
		}
	}
	_, err := s.Write(safe)
	return err
}
