package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Retention is the value of --keep, which is nil until it is set.
type Retention struct{ Value *client.Retention }

// Type implements pflag.Value.
func (r *Retention) Type() string   { return "WHILE" }
func (r *Retention) String() string { return "" }

// ParseAge reads a duration, or a number of days.
func ParseAge(text string) (time.Duration, error) {
	number, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(number, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}

// Set implements pflag.Value.
func (r *Retention) Set(text string) error {
	if r.Value == nil {
		r.Value = new(client.Retention)
	}
	for word := range strings.SplitSeq(text, ",") {
		word = strings.TrimSpace(word)
		switch age, err := ParseAge(word); {
		case word == "forever":
			*r.Value = client.Retention{}
		case word == "acked":
			r.Value.Acknowledged = true
		case err == nil && age > 0:
			r.Value.MaxAge = age
		default:
			return errors.New("use an age in d, h, m or s, acked, or forever")
		}
	}
	return nil
}

// SiteOf returns the site that a host or URL belongs to.
func SiteOf(name string) (string, error) {
	url := strings.TrimSpace(name)
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	u, err := task.ParseURL(url)
	if err != nil || strings.Contains(name, "*") {
		return "", Usagef("%q is not the name of one host", name)
	}
	return u.Site(), nil
}

// SitesOf is SiteOf for each of some hosts or URLs.
func SitesOf(names []string) (sites []string, _ error) {
	for _, name := range names {
		site, err := SiteOf(name)
		if err != nil {
			return nil, err
		}
		sites = append(sites, site)
	}
	return sites, nil
}
