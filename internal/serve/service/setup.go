package service

import (
	"time"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

// Setup is a config that has passed every check that needs no database.
type Setup struct {
	config.Service
	Config *config.Config

	target    string
	zone      *time.Location
	jobs      []config.Job
	schedules map[string]*schedule.Schedule
}

// Prepare checks all that the service needs of cfg. If target is not empty, it
// stands in for the config's.
func Prepare(cfg *config.Config, target string) (s Setup, err error) {
	s = Setup{Config: cfg, target: target, schedules: map[string]*schedule.Schedule{}}
	if s.Service, err = cfg.Service(); err != nil {
		return s, err
	}
	if s.zone, err = cfg.Zone(); err != nil {
		return s, err
	}
	if s.jobs, err = cfg.Jobs(); err != nil {
		return s, err
	}
	for _, job := range s.jobs {
		if s.schedules[job.Name], err = job.Schedule(); err != nil {
			return s, err
		}
	}
	if target == "" {
		s.target, err = cfg.TargetURL()
	}
	return s, err
}

// memoryPerLoad divides one load's default among those that may run at once.
// Zero leaves a lone load its default.
func (s Setup) memoryPerLoad() int64 {
	if loads := min(s.MaxLoads, len(s.jobs)); loads > 1 {
		return scd.DefaultMemory() / int64(loads)
	}
	return 0
}

// needsRestart names the settings that differ from old, and that a reload cannot apply.
func (s Setup) needsRestart(old Setup) (names []string) {
	for _, setting := range []struct {
		name    string
		differs bool
	}{
		{"target", s.target != old.target},
		{"serve.listen", s.Listen != old.Listen},
		{"serve.token", s.Token != old.Token},
		{"serve.token_file", s.TokenFile != old.TokenFile},
		{"serve.max_loads", s.MaxLoads != old.MaxLoads},
	} {
		if setting.differs {
			names = append(names, setting.name)
		}
	}
	return names
}
