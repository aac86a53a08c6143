// Package task holds what travels between seeders, workers and consumers:
// tasks, results and pages, their msgpack and JSON forms, and their subjects.
package task

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Task asks for one URL. Only URL is required.
type Task struct {
	// Version is the wire format's version. Encoding sets it; zero reads as 1.
	Version int `json:"v,omitempty" msgpack:"v,omitempty"`
	// ID comes back in the result. It is generated when empty.
	ID string `json:"id,omitempty" msgpack:"id,omitempty"`
	// Job is filled in from the subject that the task was published to.
	Job string `json:"job,omitempty" msgpack:"job,omitempty"`
	URL string `json:"url" msgpack:"url"`
	// Method defaults to GET, or to POST for a task with a payload.
	Method  string            `json:"method,omitempty" msgpack:"method,omitempty"`
	Headers Header            `json:"headers,omitempty" msgpack:"headers,omitempty"`
	Cookies map[string]string `json:"cookies,omitempty" msgpack:"cookies,omitempty"`
	Payload `msgpack:",inline"`
	// Idempotent allows a POST or PATCH to be sent more than once.
	Idempotent bool `json:"idempotent,omitempty" msgpack:"idempotent,omitempty"`

	// Charset forces the page's charset, and Binary skips text decoding.
	Charset    string  `json:"charset,omitempty" msgpack:"charset,omitempty"`
	Binary     bool    `json:"binary,omitempty" msgpack:"binary,omitempty"`
	Downloader string  `json:"downloader,omitempty" msgpack:"downloader,omitempty"`
	Render     *Render `json:"render,omitempty" msgpack:"render,omitempty"`
	// Proxy is an http, https or socks5 URL. It also covers redirects and robots.txt.
	Proxy string `json:"proxy,omitempty" msgpack:"proxy,omitempty"`

	// Priority runs from -MaxPriority to MaxPriority; higher goes first.
	Priority  int       `json:"priority,omitempty" msgpack:"priority,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero" msgpack:"not_before,omitempty"`

	// Since describes the copy that the caller already has.
	Since *Validators `json:"since,omitempty" msgpack:"since,omitempty"`
	// Sitemap marks the URL as a sitemap, sitemap index or feed whose entries become tasks.
	Sitemap bool `json:"sitemap,omitempty" msgpack:"sitemap,omitempty"`
	// Crawl makes the page's links tasks too.
	Crawl *Crawl `json:"crawl,omitempty" msgpack:"crawl,omitempty"`

	Extraction `msgpack:",inline"`

	// Meta comes back untouched in the result.
	Meta Value `json:"meta,omitempty" msgpack:"meta,omitempty"`

	// State belongs to Fetchpoint. Publishers leave it out.
	State State `json:"-" msgpack:"state,omitempty"`
}

// Validators identify one version of a page.
type Validators struct {
	ETag         string `json:"etag,omitempty" msgpack:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty" msgpack:"last_modified,omitempty"`
	// Digest is the XXH3-128 of the decoded body, in hex.
	Digest string `json:"digest,omitempty" msgpack:"digest,omitempty"`
	// Snapshot stands for what was extracted, and how. It is opaque.
	Snapshot string `json:"snapshot,omitempty" msgpack:"snapshot,omitempty"`
}

// Differs reports whether v, of a whole page, is another version than earlier. In doubt it is.
func (v Validators) Differs(earlier Validators) bool {
	switch {
	case v.Snapshot != "":
		// The values of fields, after the last dot, may differ in text that is ignored.
		return !strings.HasPrefix(earlier.Snapshot, v.Snapshot[:strings.LastIndex(v.Snapshot, ".")+1]) || earlier.Snapshot == ""
	case earlier.Digest != "" && v.Digest != "":
		return v.Digest != earlier.Digest
	}
	return earlier.ETag == "" || v.ETag != earlier.ETag
}

// Unconditional returns v without what a server could answer with a 304.
func (v Validators) Unconditional() *Validators {
	return &Validators{Digest: v.Digest, Snapshot: v.Snapshot}
}

// Confirmed returns the validators of a page after a 304 that carried v. A 304 may leave out the
// ETag or the date, and has no body to digest, so what it lacks is kept from the earlier ones.
func (v Validators) Confirmed(earlier Validators) Validators {
	return Validators{
		ETag:         cmp.Or(v.ETag, earlier.ETag),
		LastModified: cmp.Or(v.LastModified, earlier.LastModified),
		Digest:       earlier.Digest,
		Snapshot:     earlier.Snapshot,
	}
}

// Crawl says which links of a page to follow.
type Crawl struct {
	// Depth is the most links between a seed and a page.
	Depth int `json:"depth" msgpack:"depth"`
	// MaxPages bounds the whole crawl; zero means DefaultMaxPages.
	MaxPages int `json:"max_pages,omitempty" msgpack:"max_pages,omitempty"`
	// MaxPagesPerSite, if not zero, bounds each site's pages with their assets.
	MaxPagesPerSite int `json:"max_pages_per_site,omitempty" msgpack:"max_pages_per_site,omitempty"`
	// AnySite lets links leave the seed's site, which includes its www form.
	AnySite bool `json:"any_site,omitempty" msgpack:"any_site,omitempty"`
	// Subdomains adds the sites below the seed's.
	Subdomains bool `json:"subdomains,omitempty" msgpack:"subdomains,omitempty"`
	// NoParent keeps the pages of the seed's site within the seed's folder.
	NoParent bool `json:"no_parent,omitempty" msgpack:"no_parent,omitempty"`
	// IgnoreNofollow follows the links that a page asks crawlers not to.
	IgnoreNofollow bool `json:"ignore_nofollow,omitempty" msgpack:"ignore_nofollow,omitempty"`
	// Assets adds images, scripts, style sheets and the like, from any site.
	Assets bool `json:"assets,omitempty" msgpack:"assets,omitempty"`
	// Include and Exclude are RE2 patterns, searched for in the whole URL.
	Include []string `json:"include,omitempty" msgpack:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty" msgpack:"exclude,omitempty"`
	// Next follows a seed's chain of pages, at no cost in depth: "link" for rel="next", or "json:PATH" for a URL in the body.
	Next string `json:"next,omitempty" msgpack:"next,omitempty"`
	// NextParam makes the value at that path a cursor, which goes into this query parameter.
	NextParam string `json:"next_param,omitempty" msgpack:"next_param,omitempty"`
}

// DefaultMaxPages ends a crawl of a site with endless links.
const DefaultMaxPages = 100_000

// Leads reports whether the task is to lead to others.
func (t *Task) Leads() bool { return t.Crawl != nil || t.Sitemap }

// Verb returns the HTTP method to use.
func (t *Task) Verb() string {
	switch {
	case t.Method != "":
		return strings.ToUpper(t.Method)
	case t.HasPayload():
		return http.MethodPost
	}
	return http.MethodGet
}

// Repeatable reports whether the request may reach the server more than once.
func (t *Task) Repeatable() bool {
	verb := t.Verb()
	return t.Idempotent || verb != http.MethodPost && verb != http.MethodPatch
}

// Clone returns a copy whose headers, cookies, form and redirects can be changed freely.
func (t *Task) Clone() *Task {
	c := *t
	c.Headers = t.Headers.Clone()
	c.Cookies = maps.Clone(t.Cookies)
	c.Form = maps.Clone(t.Form)
	c.State.Redirects = slices.Clip(t.State.Redirects)
	return &c
}
