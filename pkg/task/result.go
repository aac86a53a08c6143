package task

import "time"

// Outcome is how a task ended.
type Outcome string

const (
	// OK is a whole page with an accepted status.
	OK Outcome = "ok"
	// NotModified means that the server confirmed the caller's copy.
	NotModified Outcome = "not_modified"
	// HTTPError is a status that the site does not accept. The body is kept.
	HTTPError Outcome = "http_error"
	// Blocked means that a rule forbade the request.
	Blocked Outcome = "blocked"
	// Failed means that no usable answer came.
	Failed Outcome = "failed"
	// Invalid means that the task itself made no sense.
	Invalid Outcome = "invalid"
)

// Outcomes lists every outcome, the successes first.
var Outcomes = []Outcome{OK, NotModified, HTTPError, Blocked, Failed, Invalid}

// Success reports whether the outcome is OK or NotModified.
func (o Outcome) Success() bool { return o == OK || o == NotModified }

// FetchResult is the one answer to a task.
type FetchResult struct {
	Version int    `json:"v" msgpack:"v"`
	ID      string `json:"id" msgpack:"id"`
	Job     string `json:"job" msgpack:"job"`
	// Key identifies the task in its job, whatever its ID. The JSON form leaves it out.
	Key string `json:"-" msgpack:"key,omitempty"`
	// URL is the task's, less any credentials, and FinalURL the last one requested.
	URL      string `json:"url" msgpack:"url"`
	FinalURL string `json:"final_url" msgpack:"final_url"`

	Outcome Outcome `json:"outcome" msgpack:"outcome"`
	// Error is set for every outcome but the successes.
	Error *Error `json:"error" msgpack:"error,omitempty"`
	// Status is zero when no response was seen.
	Status  int    `json:"status" msgpack:"status"`
	Headers Header `json:"headers" msgpack:"headers,omitempty"`
	// Page is nil when there is no body. In the JSON form its fields are the result's own.
	Page *Page `json:"-" msgpack:"page,omitempty"`

	// Validators describe this version of the page, for a later Task.Since.
	Validators `msgpack:",inline"`
	// Changed is set for a task with Since: whether the page differs from that version.
	Changed *bool `json:"changed,omitempty" msgpack:"changed,omitempty"`

	// Extracted is nil unless the task, its site or a point asks for it.
	Extracted *Extracted `json:"extracted,omitempty" msgpack:"extracted,omitempty"`
	// Overflow is Extracted as JSON, where that did not fit in a message. The client reads it back.
	Overflow *Page `json:"-" msgpack:"extracted_overflow,omitempty"`

	Redirects []Redirect `json:"redirects" msgpack:"redirects,omitempty"`
	// MovedTo is the absolute target of a redirect that this task did not follow.
	MovedTo string `json:"moved_to,omitempty" msgpack:"moved_to,omitempty"`

	// Attempts counts tries. Redirect hops and waits are not tries.
	Attempts int `json:"attempts" msgpack:"attempts"`
	// Round counts how often the task was queued again; a later round supersedes an earlier one.
	Round int `json:"round,omitempty" msgpack:"round,omitempty"`
	// Depth and Parent say where a crawl or sitemap found the URL.
	Depth  int    `json:"depth,omitempty" msgpack:"depth,omitempty"`
	Parent string `json:"parent,omitempty" msgpack:"parent,omitempty"`

	Meta      Value     `json:"meta" msgpack:"meta,omitempty"`
	FetchedAt time.Time `json:"fetched_at" msgpack:"fetched_at"`
	Timing    Timing    `json:"timing,omitzero" msgpack:"timing,omitempty"`

	// Method and RequestHeaders describe the last request, with credentials redacted.
	Method         string `json:"method,omitempty" msgpack:"method,omitempty"`
	RequestHeaders Header `json:"request_headers,omitempty" msgpack:"request_headers,omitempty"`
	Protocol       string `json:"protocol,omitempty" msgpack:"protocol,omitempty"`
	// Proxy is the proxy that the last request used, without credentials.
	Proxy      string `json:"proxy,omitempty" msgpack:"proxy,omitempty"`
	Downloader string `json:"downloader,omitempty" msgpack:"downloader,omitempty"`

	ScriptErrors []string `json:"script_errors,omitempty" msgpack:"script_errors,omitempty"`
	// ScriptLacks names the web APIs that the page looked for, and the script downloader does not have.
	ScriptLacks []string `json:"script_lacks,omitempty" msgpack:"script_lacks,omitempty"`
	// Rendering is nil unless the page was rendered. It does not leave the worker.
	Rendering *Rendering `json:"-" msgpack:"-"`
	// Screenshot is a PNG; screenshot_base64 in the JSON form.
	Screenshot *Page `json:"-" msgpack:"screenshot,omitempty"`
}

// Rendering is what a worker needs to know of a render.
type Rendering struct {
	// Loaded are the URLs that the page fetched with GET.
	Loaded []URL
	// Actions counts the steps that were taken before the page went elsewhere.
	Actions int
}

// Redirect is one hop that was followed.
type Redirect struct {
	URL    string `json:"url" msgpack:"url"`
	Method string `json:"method" msgpack:"method"`
	Status int    `json:"status" msgpack:"status"`
	// Location is absolute, and has no credentials.
	Location  string    `json:"location" msgpack:"location"`
	Headers   Header    `json:"headers,omitempty" msgpack:"headers,omitempty"`
	FetchedAt time.Time `json:"fetched_at" msgpack:"fetched_at"`
	// Actions counts the render actions that were taken on this page, and so are not taken on the next.
	Actions int `json:"actions,omitempty" msgpack:"actions,omitempty"`
}

// Timing is the last request's phases, in milliseconds. A reused connection has no
// DNS, connect or TLS time. FirstByte and Total count from the start of the request.
type Timing struct {
	DNS       float64 `json:"dns_ms" msgpack:"dns_ms"`
	Connect   float64 `json:"connect_ms" msgpack:"connect_ms"`
	TLS       float64 `json:"tls_ms" msgpack:"tls_ms"`
	FirstByte float64 `json:"first_byte_ms" msgpack:"first_byte_ms"`
	Total     float64 `json:"total_ms" msgpack:"total_ms"`
}

// Fail sets the error, and the outcome that its kind implies.
func (r *FetchResult) Fail(cause *Error) *FetchResult {
	r.Outcome, r.Error = cause.Kind.Outcome(), cause
	return r
}

// WithoutBodies returns a copy with no screenshot, whose page has only its type, charset and size.
func (r *FetchResult) WithoutBodies() *FetchResult {
	c := *r
	c.Page, c.Screenshot = r.Page.WithoutBody(), nil
	return &c
}

// Close frees the files behind a large page or screenshot. A nil result may be closed.
func (r *FetchResult) Close() {
	if r != nil {
		r.Page.Close()
		r.Screenshot.Close()
	}
}
