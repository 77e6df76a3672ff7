package service

import (
	"context"
	"errors"
	"time"

	"github.com/dimload/dimload/internal/cli/config"
	"github.com/dimload/dimload/internal/engine/capture"
	"github.com/dimload/dimload/internal/serve/schedule"
	"github.com/dimload/dimload/scd"
)

// load runs a job through the service's streams. scheduled is zero for a run on request.
func (s *Service) load(ctx context.Context, setup Setup, job config.Job, scheduled time.Time) (scd.Result, error) {
	options := scd.Options{Scheduled: scheduled, Memory: setup.memoryPerLoad()}
	ctx = s.hub.Share(ctx)
	if setup.schedules[job.Name].Continuous() && !scheduled.IsZero() {
		// The position in the log is what keeps such a run from being repeated.
		ctx, options.Scheduled = s.kept.In(s.hub.Follow(ctx)), time.Time{}
	}
	result, err := job.Run(ctx, s.warehouse, options)
	if errors.Is(err, capture.ErrElsewhere) {
		return result, schedule.ErrFollowed
	}
	return result, redact(err)
}

// workOf tells a continuous job what its stream has brought.
func (s *Service) workOf(name string) func() schedule.Work {
	return func() schedule.Work {
		switch s.hub.Standing(name) {
		case capture.Idle:
			return schedule.NoChanges
		case capture.Elsewhere:
			return schedule.Followed
		}
		return schedule.Changes
	}
}
