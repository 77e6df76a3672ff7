package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/cli/display"
	"github.com/dimload/dimload/internal/cli/infer"
)

// draftFile is the config that init writes, adds to or prints.
type draftFile struct {
	path           string
	exists, prints bool
	text           string
	config         *config.Config
	// exports names the environment variables that the user has yet to set.
	exports []string
}

func (a *app) openDraftFile() (f *draftFile, err error) {
	f = &draftFile{path: a.configFile(), prints: a.configPath == "-"}
	if !f.prints {
		f.config, err = config.Read(f.path)
		f.exists = !errors.Is(err, fs.ErrNotExist)
	}
	if !f.exists {
		f.config, err = config.Parse(f.path, nil)
		return f, err
	}
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(f.path)
	f.text = string(content)
	return f, err
}

// hide returns a URL as the config is to have it. One with a password stays out of the file.
func (f *draftFile) hide(url, variable string) string {
	if config.Redact(url) == url {
		return url
	}
	variable = infer.Unused(variable, func(name string) bool {
		return strings.Contains(f.text, "${"+name+"}") && os.Getenv(name) != url
	})
	if os.Getenv(variable) != url {
		f.exports = append(f.exports, variable)
	}
	return "${" + variable + "}"
}

// finishInit writes what was proposed. That a pattern finds nothing new is no failure.
func (a *app) finishInit(f *draftFile, p *infer.Proposal, byPattern bool) error {
	report := a.stdout
	if f.prints {
		report = a.stderr
	}
	switch {
	case len(p.Drafts) > 0:
		if err := a.saveDrafts(f, p.Drafts); err != nil {
			return err
		}
		a.reportInit(report, f, p)
		return nil
	case len(p.Present) == 0 && len(p.Keyless) > 0:
		return errors.New(keylessNote(p.Keyless))
	case !byPattern:
		return fmt.Errorf("%s exists, and has %s already; edit it, or give --name for a second dimension",
			f.path, strings.Join(p.Present, ", "))
	}
	report.Printf("There is nothing new to add to %s.\n", display.Text(f.path))
	reportLeftOut(report, p)
	return nil
}

func (a *app) saveDrafts(f *draftFile, drafts []infer.Draft) error {
	if f.exists {
		content, err := infer.AddTo(f.text, drafts)
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		return replaceFile(f.path, content)
	}
	target := cmp.Or(f.hide(string(a.target), "DIMLOAD_TARGET"), config.Local)
	if a.target == "" && os.Getenv("DIMLOAD_TARGET") != "" {
		target = "${DIMLOAD_TARGET}"
	}
	content, err := infer.NewFile(target, drafts)
	if err != nil {
		return err
	}
	if f.prints {
		a.stdout.Printf("%s", content)
		return nil
	}
	return writeNew(f.path, content)
}

func writeNew(path, content string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // it holds no password
	if err != nil {
		return fmt.Errorf("write the config: %w", err)
	}
	_, err = out.WriteString(content)
	err = cmp.Or(err, out.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// replaceFile leaves the file as it was if the new content cannot be written whole.
func replaceFile(path, content string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// The old content may hold a password, so the new file is private until it has the old one's mode.
	out, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write the config: %w", err)
	}
	defer os.Remove(out.Name())
	_, err = out.WriteString(content)
	if err := cmp.Or(err, out.Chmod(info.Mode()), out.Sync(), out.Close()); err != nil {
		return fmt.Errorf("write the config: %w", err)
	}
	return os.Rename(out.Name(), path)
}

func (a *app) reportInit(out *display.Stream, f *draftFile, p *infer.Proposal) {
	lead := "Wrote " + f.path
	switch {
	case f.prints:
		lead = "Printed a config"
	case f.exists:
		lead = "Added to " + f.path
	}
	if len(p.Drafts) == 1 {
		out.Printf("%s: the dimension %s.\n", display.Text(lead), describeDraft(p.Drafts[0]))
	} else {
		out.Printf("%s: %d dimensions.\n", display.Text(lead), len(p.Drafts))
		for _, draft := range p.Drafts {
			out.Printf("  %s\n", describeDraft(draft))
		}
	}
	reportLeftOut(out, p)
	for _, variable := range f.exports {
		out.Printf("A URL with a password does not belong in it: put that one in the environment variable %s.\n", variable)
	}
	if f.prints {
		return
	}
	next := "dimload load"
	if a.configPath != "" {
		next += " --config " + display.Text(f.path)
	}
	out.Printf("Look it over, then run `%s`.\n", next)
}

func describeDraft(d infer.Draft) string {
	text := fmt.Sprintf("%s, with %d columns and the key %s", d.Name, len(d.Columns), strings.Join(d.Key, ", "))
	if !d.Unique {
		text += ", which some rows share"
	}
	if ignored := d.Ignored(); len(ignored) > 0 {
		text += "; " + strings.Join(ignored, " and ") + " will make no versions"
	}
	return display.Text(text)
}

func reportLeftOut(out *display.Stream, p *infer.Proposal) {
	if len(p.Present) > 0 {
		out.Printf("Already in it: %s.\n", display.Text(strings.Join(p.Present, ", ")))
	}
	if len(p.Keyless) > 0 {
		out.Printf("Left out: %s.\n", display.Text(keylessNote(p.Keyless)))
	}
}

func keylessNote(tables []string) string {
	return "there is no key in the catalog for " + strings.Join(tables, ", ") +
		"; add such a table by its name, with --key"
}
