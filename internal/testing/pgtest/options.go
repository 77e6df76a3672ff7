package pgtest

import "strings"

// With returns a URL with more options, such as "role=reader".
func With(url, options string) string {
	if strings.Contains(url, "?") {
		return url + "&" + options
	}
	return url + "?" + options
}
