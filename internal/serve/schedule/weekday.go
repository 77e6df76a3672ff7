package schedule

import (
	"fmt"
	"strconv"
	"strings"
)

var weekdays = strings.NewReplacer("sun", "0", "mon", "1", "tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6")

// withSundayAsZero rewrites the weekday 7 of a cron line, which crontab reads as
// Sunday and the parser refuses.
func withSundayAsZero(line string) string {
	last := strings.LastIndexByte(line, ' ')
	if last < 0 || strings.Contains(line, "@") {
		return line
	}
	terms := strings.Split(line[last+1:], ",")
	for i, term := range terms {
		terms[i] = rewriteWeekdays(term)
	}
	return line[:last+1] + strings.Join(terms, ",")
}

// rewriteWeekdays rewrites one term, such as 7, 5-7 or 1-7/2. It leaves a malformed one to the parser.
func rewriteWeekdays(term string) string {
	span, every, stepped := strings.Cut(term, "/")
	from, to, ranged := strings.Cut(span, "-")
	if !stepped {
		every = "1"
	}
	if !ranged {
		to = from
	}
	first, firstErr := strconv.Atoi(weekdays.Replace(strings.ToLower(from)))
	step, stepErr := strconv.Atoi(every)
	switch {
	case to != "7" || firstErr != nil || stepErr != nil || first > 7 || step < 1:
		return term
	case first == 7:
		return "0"
	case (7-first)%step == 0:
		return fmt.Sprintf("%d-6/%d,0", first, step)
	}
	return fmt.Sprintf("%d-6/%d", first, step)
}
