package sandbox

import (
	"net/http"
	"time"
)

// Greeting is the line after which a child's output is a gob stream of Reports. Its input is one of Orders.
// Both ends are one executable, so the format has no version.
const Greeting = "fetchpoint sandbox ready\n"

// Order is a message to a child. One field is set.
type Order struct {
	Page     *Page
	Resource *Resource
	// Cookies answers ReadCookies.
	Cookies *Cookies
}

// Report is a message from a child. One field is set.
type Report struct {
	Request     *Request
	ReadCookies bool
	SetCookie   string
	ScriptError string
	Navigation  *Navigation
	// Outcome is the last report on a page.
	Outcome *Outcome
}

// Page is a document to render.
type Page struct {
	Body      []byte `json:"-"`
	MaxMemory int64  `json:"-"`
	MaxSize   int64  `json:"-"`
	// CPUBudget is zero for no limit.
	CPUBudget time.Duration `json:"-"`

	URL           string `json:"url"`
	Charset       string `json:"charset"`
	UserAgent     string `json:"userAgent"`
	Selector      string `json:"selector"`
	WaitForIdle   bool   `json:"waitForIdle"`
	QuietMillis   int64  `json:"quietMillis"`
	HorizonMillis int64  `json:"horizonMillis"`
	// TimeoutMillis bounds how far the page's clock may run on in search of Selector.
	TimeoutMillis int64 `json:"timeoutMillis"`
}

// Mode is a request's mode in the Fetch standard, or Classic.
type Mode string

// The values of Mode.
const (
	CORS       Mode = "cors"
	NoCORS     Mode = "no-cors"
	SameOrigin Mode = "same-origin"
	// Classic is for a script element, which may run what the page may not read.
	Classic Mode = "classic"
)

// Credentials says when a request carries cookies, as in the Fetch standard.
type Credentials string

// The values of Credentials, beside the default of "same-origin".
const (
	Omit    Credentials = "omit"
	Include Credentials = "include"
)

// Request is something that a page asks for.
type Request struct {
	ID          int         `json:"-"`
	Method      string      `json:"method"`
	URL         string      `json:"url"`
	Headers     [][2]string `json:"headers"`
	Body        []byte      `json:"body"`
	Mode        Mode        `json:"mode"`
	Credentials Credentials `json:"credentials"`
}

// Resource answers a Request. Status is zero for a network error, or a response that the page may not see.
type Resource struct {
	ID     int         `json:"id"`
	Failed bool        `json:"failed"`
	Status int         `json:"status"`
	URL    string      `json:"url"`
	Header http.Header `json:"headers"`
	Body   []byte      `json:"-"`
	// Charset is the label in the Content-Type, if any.
	Charset string `json:"-"`
	// Opaque means that Body may be run, but not read.
	Opaque bool `json:"-"`
}

// Cookies is the value of document.cookie.
type Cookies struct{ Text string }

// Navigation is where a page wants to go.
type Navigation struct{ Method, URL string }

// Outcome is a rendered page, or why there is none.
type Outcome struct {
	HTML, Refresh string
	// Matched is false if the page came to rest without the selector.
	Matched bool
	Gaps    Gaps

	OutOfMemory, TooLarge bool
	Failure               string
}

// Gaps are where a page met the limits of the DOM.
type Gaps struct {
	// Sought are the names that it looked for in vain.
	Sought []string `json:"sought"`
	// Faked are the features that it used, and got only a pretence of, such as layout.
	Faked []string `json:"faked"`
	// Fatal are the names for want of which a script ended.
	Fatal []string `json:"fatal"`
	// Errors are those that a gap which has no name might explain.
	Errors []string `json:"errors"`
}
