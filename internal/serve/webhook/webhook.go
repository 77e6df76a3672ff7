// Package webhook announces failures and recoveries in a body that Slack accepts.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dimload/dimload/internal/serve/schedule"
)

const (
	tries      = 3
	firstPause = 500 * time.Millisecond
)

// A redirect would turn the POST into a GET, and so report a success for nothing.
var client = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// slackText keeps a name from being read as a mention or a link.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

type message struct {
	Text      string `json:"text"`
	Event     string `json:"event"`
	Dimension string `json:"dimension"`
	RunID     int64  `json:"run_id,omitempty"`
}

// describe gives the kind of a fault and never its text, which may quote a row.
func describe(o schedule.Outcome) message {
	event, detail := "failed", ": a fault in its data or settings. The status page has the error."
	switch {
	case o.Err == nil:
		event, detail = "recovered", "."
	case errors.Is(o.Err, schedule.ErrTimeout):
		detail = ": it passed its time limit."
	case o.Retryable:
		detail = ": a database is out of reach or busy."
	}
	text := "dimload: " + slackText.Replace(o.Dimension) + " " + event
	if o.RunID != 0 {
		text += fmt.Sprintf(" (run %d)", o.RunID)
	}
	return message{Text: text + detail, Event: event, Dimension: o.Dimension, RunID: o.RunID}
}

// Send posts an outcome to address. The address is a secret, and is in no error.
func Send(ctx context.Context, address string, o schedule.Outcome) error {
	body, err := json.Marshal(describe(o))
	if err != nil {
		return err
	}
	for try := 1; ; try++ {
		again, err := post(ctx, address, body)
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err
		}
		if !again || try == tries {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(firstPause << (try - 1)):
		}
	}
}

func post(ctx context.Context, address string, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	_ = response.Body.Close()
	if code := response.StatusCode; code >= http.StatusMultipleChoices {
		again = code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
		return again, fmt.Errorf("it answered with status %d", code)
	}
	return false, nil
}
