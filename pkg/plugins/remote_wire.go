package plugins

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// remoteVersion is the version of the protocol in docs/plugins.md.
const remoteVersion = 1

// maxCallBytes keeps a call within NATS's default message size.
const maxCallBytes = 1_000_000

type remoteCall struct {
	Version int             `json:"v"`
	Site    string          `json:"site"`
	Options fetcher.Options `json:"options"`
	Task    *task.Task      `json:"task"`
	Result  *remoteResult   `json:"result"`
}

type remoteReply struct {
	Version int           `json:"v"`
	Task    *task.Task    `json:"task"`
	Result  *remoteResult `json:"result"`
	// Tasks are queued as with Runtime.Discover.
	Tasks  []*task.Task `json:"tasks"`
	Error  *task.Error  `json:"error"`
	Retry  bool         `json:"retry"`
	Banned bool         `json:"banned"`
}

type remoteResult struct {
	Status      int         `json:"status"`
	Headers     task.Header `json:"headers"`
	ContentType string      `json:"content_type"`
	Text        *string     `json:"text,omitempty"`
	Bytes       []byte      `json:"body_base64,omitempty"`
	// Data is added to extracted.data. Only a reply has it.
	Data map[string]task.Value `json:"data,omitempty"`

	// A reply may repeat the rest, and cannot change it.
	FinalURL    string       `json:"final_url"`
	MovedTo     string       `json:"moved_to,omitempty"`
	Outcome     task.Outcome `json:"outcome"`
	BodyOmitted bool         `json:"body_omitted,omitempty"`
}

// encodeCall adds the result, with its body if that fits.
func encodeCall(call remoteCall, result *task.FetchResult) ([]byte, error) {
	if result == nil {
		return marshal(call)
	}
	seen := remoteResult{
		Status: result.Status, Headers: result.Headers, FinalURL: result.FinalURL, MovedTo: result.MovedTo, Outcome: result.Outcome,
	}
	call.Result = &seen
	page := result.Page
	if page == nil {
		return marshal(call)
	}
	seen.ContentType = page.ContentType
	if page.Size < maxCallBytes {
		var err error
		if page.IsText() {
			seen.Text = new(string)
			*seen.Text, err = page.Text()
		} else {
			seen.Bytes, err = page.Bytes()
		}
		if err != nil {
			return nil, err
		}
		if whole, err := marshal(call); len(whole) <= maxCallBytes {
			return whole, err
		}
	}
	seen.Text, seen.Bytes, seen.BodyOmitted = nil, nil, true
	return marshal(call)
}

func marshal(call remoteCall) ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	err := e.Encode(call)
	return out.Bytes(), err
}

func decodeReply(data []byte) (*remoteReply, error) {
	reply := new(remoteReply)
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if len(data) == 0 {
		return nil, errors.New("it is empty; reply {} to change nothing")
	}
	err := d.Decode(reply)
	switch {
	case reply.Version > remoteVersion:
		return nil, fmt.Errorf("it has version %d, and this program reads up to %d", reply.Version, remoteVersion)
	case err != nil:
		return nil, err
	case reply.Error == nil && (reply.Retry || reply.Banned):
		return nil, errors.New("retry and banned need an error")
	case reply.Error != nil:
		reply.Error.Kind = cmp.Or(reply.Error.Kind, task.KindPlugin)
		if !task.ValidName(string(reply.Error.Kind)) {
			return nil, errors.New("an error's kind is " + task.NameRule)
		}
	case reply.Result != nil && reply.Result.Status != 0 && (reply.Result.Status < 100 || reply.Result.Status > 999):
		return nil, fmt.Errorf("%d is not an HTTP status", reply.Result.Status)
	case reply.Result != nil && reply.Result.Text != nil && reply.Result.Bytes != nil:
		return nil, errors.New("a result has text or body_base64, not both")
	case reply.Task != nil:
		if _, err := reply.Task.Validate(); err != nil {
			return nil, fmt.Errorf("task: %w", err)
		}
	}
	for i, found := range reply.Tasks {
		if _, err := cmp.Or(found, new(task.Task)).Validate(); err != nil {
			return nil, fmt.Errorf("tasks: number %d: %w", i+1, err)
		}
	}
	return reply, nil
}

// applyTo writes the fields that a reply gives over a result, or over a new one with status 200.
func (r *remoteResult) applyTo(result *task.FetchResult) *task.FetchResult {
	if r == nil {
		return result
	}
	if result == nil {
		result = &task.FetchResult{Status: http.StatusOK}
	}
	if r.Status != 0 && r.Status != result.Status {
		result.Status, result.Outcome, result.Error, result.MovedTo = r.Status, "", nil, ""
	}
	if r.Headers != nil {
		result.Headers = task.Header{}
		for name, values := range r.Headers {
			result.Headers[http.CanonicalHeaderKey(name)] = values
		}
	}
	for name, value := range r.Data {
		result.AddData(name, value)
	}
	contentType, _, _ := strings.Cut(strings.ToLower(r.ContentType), ";")
	if result.Page != nil {
		contentType = cmp.Or(contentType, result.Page.ContentType)
		result.Page.ContentType = contentType
	}
	switch {
	case r.Text != nil:
		result.Page = task.TextPage(cmp.Or(contentType, "text/plain"), *r.Text)
	case r.Bytes != nil:
		result.Page = &task.Page{ContentType: cmp.Or(contentType, "application/octet-stream"), Size: int64(len(r.Bytes)), Body: r.Bytes}
	}
	return result
}
