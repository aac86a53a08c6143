package httpfetch

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher/httpfetch/internal/http1"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// describe puts the head of a response into the result.
func (x *exchange) describe(status int, header http.Header) error {
	result := x.result
	result.Status = status
	shown, size := make(task.Header, len(header)), 0
	for name, values := range header {
		values = x.shownValues(name, values)
		for _, value := range values {
			size += len(name) + len(value) + len(": \n")
		}
		shown[name] = values
	}
	if size > http1.MaxHeadBytes {
		return http1.HeadTooLarge()
	}
	result.Headers = shown
	result.ETag, result.LastModified = first(shown["Etag"]), first(shown["Last-Modified"])

	switch status {
	case http.StatusNotModified:
		if since := x.Task.Since; since != nil {
			result.Validators = result.Confirmed(*since)
		}
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if location := first(header["Location"]); location != "" {
			if target, err := x.URL.Resolve(escapeHighBytes(location)); err == nil {
				result.MovedTo = target.String()
			}
		}
	}
	return nil
}

// shownValues returns a response header's values as valid UTF-8 and without secrets.
func (x *exchange) shownValues(name string, values []string) []string {
	shared := true
	for i, raw := range values {
		value := raw
		switch name {
		case "Set-Cookie", "Set-Cookie2":
			if !x.settings.RevealCookies {
				value = redactSetCookie(value)
			}
		case "Authorization", "Proxy-Authorization", "Cookie": // some servers echo them
			value = task.Redacted
		case "Location", "Content-Location":
			value = withoutUserinfo(value)
		}
		if !utf8.ValidString(value) {
			value, _ = charmap.ISO8859_1.NewDecoder().String(value)
		}
		if value != raw {
			if shared {
				values, shared = slices.Clone(values), false
			}
			values[i] = value
		}
	}
	return values
}

func redactSetCookie(line string) string {
	pair, _, _ := strings.Cut(line, ";")
	return pair[:strings.IndexByte(pair, '=')+1] + task.Redacted + line[len(pair):]
}

func withoutUserinfo(reference string) string {
	switch {
	case !strings.Contains(reference, "@"):
	case strings.HasPrefix(reference, "//"):
		return strings.TrimPrefix(task.WithoutCredentials("http:"+reference), "http:")
	case len(reference) > 4 && strings.EqualFold(reference[:4], "http"):
		return task.WithoutCredentials(reference)
	}
	return reference
}

// escapeHighBytes keeps the very bytes of a Location, whatever their encoding.
func escapeHighBytes(location string) string {
	escaped := make([]byte, 0, len(location))
	for _, b := range []byte(location) {
		if b < utf8.RuneSelf {
			escaped = append(escaped, b)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		}
	}
	return string(escaped)
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
