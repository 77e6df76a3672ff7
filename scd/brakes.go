package scd

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dimload/dimload/internal/engine/history"
	"github.com/dimload/dimload/internal/mapping"
)

// Limit is a share of the keys in force, such as "20%", or a count, such as "500".
type Limit string

// brakeFloor is how many keys may always close or change, so that a share does
// not stop a small dimension.
const brakeFloor = 10

// of returns how many of the given keys the limit allows.
func (l Limit) of(keys int64) (allowed int64, ok bool) {
	if l == "" {
		return math.MaxInt64, true
	}
	if share, isShare := strings.CutSuffix(string(l), "%"); isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(share), 64)
		return max(brakeFloor, int64(float64(keys)*percent/100)), err == nil && percent >= 0 && percent <= 100
	}
	count, err := strconv.ParseInt(string(l), 10, 64)
	return max(brakeFloor, count), err == nil && count >= 0
}

func (l Limit) validate(setting string) error {
	if _, ok := l.of(0); !ok {
		return badSetting(fmt.Sprintf("%q is neither a share such as 20%% nor a count such as 500", l), setting)
	}
	return nil
}

// brakes refuses a run in which any load closed or changed too many keys.
func (l *load) brakes(run *mapping.Run) error {
	closes := run.Closes && !l.o.AllowMissing
	if closes && len(run.Loads) == 0 {
		return fmt.Errorf("%s has no snapshot to load; check the source, --from and --to", l.parts[0].Name)
	}
	inForce, _ := run.InForce()
	for i, each := range run.Loads {
		what := "the load"
		if l.dated {
			what = l.parts[i].Name
		} else if l.stamp != "" {
			what = "the snapshot of " + each.At.String()
		}
		missing, limit := each.Outcomes[history.Missing], cmp.Or(l.d.MaxMissing, "20%")
		if closes && each.Read == 0 {
			return fmt.Errorf("%s has no rows, and would close all %d keys%s; if the source really is empty, pass --allow-missing", what, missing, some(each.SomeMissing))
		}
		if allowed, _ := limit.of(inForce[i]); closes && missing > allowed {
			return fmt.Errorf("%s would close %d of %d keys as missing%s, which is more than max_missing (%s); check that the source is complete, or pass --allow-missing",
				what, missing, inForce[i], some(each.SomeMissing), limit)
		}
		if allowed, _ := l.d.MaxChanged.of(inForce[i]); each.ChangedKeys > allowed && !l.o.AllowChanged {
			return fmt.Errorf("%s would change %d of %d keys%s, which is more than max_changed (%s); check the source with --dry-run --allow-changed, or pass --allow-changed",
				what, each.ChangedKeys, inForce[i], some(each.SomeChanged), l.d.MaxChanged)
		}
	}
	return nil
}

func some(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return " (such as " + strings.Join(keys, "; ") + ")"
}
