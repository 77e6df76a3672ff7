package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/dimload/dimload/scd"
)

// reading is how much of their rows a dimension's or a fact's sources read.
type reading struct {
	watermark scd.Watermark
	fullEvery time.Duration
}

// readingOf returns the settings that the sources of a list must agree on.
func readingOf(sources []Source) (r reading, err error) {
	for i, s := range sources {
		own := reading{watermark: scd.Watermark{Column: s.Watermark, LookBack: s.LookBack}}
		if own.fullEvery, err = parseFullEvery(s.FullEvery); err != nil {
			return r, s.at("full_every").errorf("%w", err)
		}
		if i > 0 && own != r {
			return r, s.errorf("the sources of one list need the same watermark, look_back and full_every")
		}
		r = own
	}
	return r, nil
}

func parseFullEvery(text string) (time.Duration, error) {
	switch text {
	case "":
		return 0, nil
	case "never":
		return -1, nil
	}
	every, err := time.ParseDuration(text)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		every, err = time.ParseDuration(days + "h")
		every *= 24
	}
	if err != nil || every < 0 {
		return 0, fmt.Errorf("it is %q; write a duration such as 12h or 7d, or never", text)
	}
	return max(every, 1), nil // zero would mean the default
}
