package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dimload/dimload/scd"
)

// A place is where a setting stands in the file, or would stand. A struct that
// embeds one has it filled in by decode.
type place struct {
	file string
	path []string
	// node is nil if the setting is absent.
	node *node
	// line is the setting's, else that of the nearest setting around it.
	line int
}

func (p *place) setPlace(to place) { *p = to }

// Name returns the key under which the settings stand.
func (p place) Name() string {
	if len(p.path) == 0 {
		return ""
	}
	return p.path[len(p.path)-1]
}

func (p place) absent() bool { return p.node == nil }

// at returns the place of a setting within p.
func (p place) at(path ...string) place {
	p.path = slices.Concat(p.path, path)
	for _, name := range path {
		if p.node != nil {
			p.node = p.node.child(name)
		}
		if p.node != nil {
			p.line = p.node.line
		}
	}
	return p
}

// inside returns the place of one of p's own settings or items.
func (p place) inside(child *node) place {
	return place{file: p.file, path: append(slices.Clip(p.path), child.name), node: child, line: child.line}
}

func (p place) errorf(format string, args ...any) error {
	return &Error{File: p.file, Line: p.line, Setting: strings.Join(p.path, "."), Err: fmt.Errorf(format, args...)}
}

// unset returns an error if a value within p lacks an environment variable.
// It passes over the settings of p that are named in except.
func (p place) unset(except ...string) error {
	if p.absent() {
		return nil
	}
	if p.node.unset != "" {
		return p.errorf("%s; set it, or write the value here", p.node.unset)
	}
	for _, child := range p.node.children {
		if slices.Contains(except, child.name) {
			continue
		}
		if err := p.inside(child).unset(); err != nil {
			return err
		}
	}
	return nil
}

// locate gives a *scd.SettingError, whose path starts within p, its file and
// line. Other errors pass unchanged.
func (p place) locate(err error) error {
	if wrong, ok := errors.AsType[*scd.SettingError](err); ok {
		return p.at(wrong.Path...).errorf("%s", wrong.Reason)
	}
	return err
}
