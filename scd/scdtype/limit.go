package scdtype

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Limit is a share of the keys in force, such as "20%", or a count, such as "500".
type Limit string

// DefaultMaxMissing is the limit of a dimension or fact that sets no MaxMissing.
const DefaultMaxMissing Limit = "20%"

// alwaysAllowed is how many keys may close or change under any limit, so that a
// share does not stop a small dimension.
const alwaysAllowed = 10

// Allows returns how many of the given number of keys a valid limit lets close or change.
func (l Limit) Allows(keys int64) int64 {
	allowed, _ := l.parse(keys)
	return max(alwaysAllowed, allowed)
}

func (l Limit) parse(keys int64) (allowed int64, valid bool) {
	if l == "" {
		return math.MaxInt64, true
	}
	if share, isShare := strings.CutSuffix(string(l), "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(share), 64)
		return int64(float64(keys) * percent / 100), err == nil && percent >= 0 && percent <= 100
	}
	count, err := strconv.ParseInt(string(l), 10, 64)
	return count, err == nil && count >= 0
}

func (l Limit) validate(setting string) error {
	if _, valid := l.parse(0); !valid {
		return badSetting(fmt.Sprintf("%q is neither a share such as 20%% nor a count such as 500", l), setting)
	}
	return nil
}
