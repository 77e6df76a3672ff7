package config

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// MatchJobs returns the dimensions and facts that the names or patterns stand for, or all for none.
func (c *Config) MatchJobs(patterns ...string) ([]string, error) {
	return c.match(patterns, c.JobNames())
}

// MatchDimensions returns the dimensions that the names or patterns stand for, or all for none.
func (c *Config) MatchDimensions(patterns ...string) ([]string, error) {
	return c.match(patterns, c.DimensionNames())
}

// MatchDimension returns the one dimension that a name or pattern stands for.
func (c *Config) MatchDimension(pattern string) (string, error) {
	names, err := c.MatchDimensions(pattern)
	if err != nil {
		return "", err
	}
	if len(names) > 1 {
		return "", &Error{Err: fmt.Errorf("%q matches %s, but this takes one dimension; name it",
			pattern, strings.Join(names, ", "))}
	}
	return names[0], nil
}

// IsPattern reports whether a name has a wildcard in it.
func IsPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

func (c *Config) match(patterns, known []string) (names []string, _ error) {
	if len(patterns) == 0 {
		return known, nil
	}
	for _, pattern := range patterns {
		matched, err := matching(pattern, known)
		if err != nil {
			return nil, &Error{Err: err}
		}
		if len(matched) == 0 {
			return nil, c.unknown(pattern, known)
		}
		for _, name := range matched {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// matching returns the names that a pattern stands for. A name that is spelt just so stands for itself alone.
func matching(pattern string, known []string) (names []string, _ error) {
	if slices.Contains(known, pattern) {
		return []string{pattern}, nil
	}
	for _, name := range known {
		matches, err := path.Match(pattern, name)
		if errors.Is(err, path.ErrBadPattern) {
			return nil, fmt.Errorf("%q is not a pattern; write * for any text, ? for one character, or a set such as [a-c]", pattern)
		}
		if matches {
			names = append(names, name)
		}
	}
	return names, nil
}

// unknown returns the error for a name or pattern that stands for none of the known names.
func (c *Config) unknown(name string, known []string) error {
	facts, _ := matching(name, c.FactNames())
	var err error
	switch {
	case slices.Contains(facts, name):
		err = fmt.Errorf("%s is a fact, and this is for dimensions, which have versions", name)
	case len(facts) > 0:
		err = fmt.Errorf("%q matches only facts (%s), and this is for dimensions", name, strings.Join(facts, ", "))
	case IsPattern(name):
		err = fmt.Errorf("the pattern %q matches nothing; %s", name, suggest(name, known))
	case len(known) > 0 && isFile(name):
		err = fmt.Errorf("there is no dimension %q; to load that file, run `dimload load NAME --source FILE`, "+
			"where NAME is one of %s", name, strings.Join(known, ", "))
	default:
		err = fmt.Errorf("there is no dimension %q; %s", name, suggest(name, known))
	}
	return &Error{File: c.file, Err: err}
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
