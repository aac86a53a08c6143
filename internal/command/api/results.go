package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

const (
	jsonLines = "application/x-ndjson"
	// A group's answer has up to groupLimit results, and waits for the first for up to groupWait.
	usualGroupLimit, groupLimit = 500, 5000
	groupWait                   = 20 * time.Second
	searchTime                  = 600 * time.Millisecond
)

// Result describes a result's JSON form, with what the API adds.
type Result struct {
	Cursor  uint64 `json:"cursor,omitempty" doc:"Its place in the job: its address, and where to go on from"`
	Receipt string `json:"receipt,omitempty" doc:"In a group, what to acknowledge it with"`
	task.FetchResult
	ContentType string  `json:"content_type"`
	Charset     string  `json:"charset"`
	Size        int64   `json:"size"`
	Text        *string `json:"text,omitempty" nullable:"true" doc:"The body, if it is text"`
	Body        []byte  `json:"body_base64,omitempty" doc:"Any other body"`
	Screenshot  []byte  `json:"screenshot_base64,omitempty"`
}

// Bodies says whether results come with their pages.
type Bodies struct {
	NoBody bool `query:"no_body" doc:"Leave bodies out"`
}

func (b Bodies) shown(r *task.FetchResult) *task.FetchResult {
	if b.NoBody {
		return r.WithoutBodies()
	}
	return r
}

// Filter selects results.
type Filter struct {
	Outcome  []string `query:"outcome,explode" enum:"ok,not_modified,http_error,blocked,failed,invalid" maxItems:"6"`
	Site     []string `query:"site,explode" maxItems:"100"`
	Kind     []string `query:"kind,explode" maxItems:"100"`
	Status   []int    `query:"status,explode" maxItems:"100"`
	ID       string   `query:"id"`
	Key      string   `query:"key"`
	Contains string   `query:"contains" doc:"Part of the task's URL"`
	Cursor   uint64   `query:"cursor" maximum:"1e18" doc:"Go on after the result with this cursor"`
}

func (f *Filter) options() (client.ScanOptions, error) {
	sites, err := cli.SitesOf(f.Site)
	return client.ScanOptions{After: client.Cursor(f.Cursor), Filter: client.Filter{
		Outcomes: as[task.Outcome](f.Outcome), Sites: sites, Kinds: as[task.Kind](f.Kind), Statuses: f.Status, ID: f.ID, Key: f.Key, Contains: f.Contains,
	}}, err
}

func as[T ~string](names []string) (values []T) {
	for _, name := range names {
		values = append(values, T(name))
	}
	return values
}

type resultsInput struct {
	InJob
	Filter
	Bodies
	Raw
	Limit  int    `query:"limit" minimum:"0" doc:"The most results; a group's default is 500, and its limit 5000"`
	Follow bool   `query:"follow" doc:"Go on until the job is done. In a group: wait up to 20 s for the first result"`
	Group  string `query:"group" doc:"Share the results with all readers of this name. Each must be acknowledged"`
}

type resultInput struct {
	InJob
	Bodies
	Raw
	Cursor uint64 `path:"cursor" minimum:"1"`
}

type searchInput struct {
	InJob
	Filter
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"50"`
}

type acknowledgeInput struct {
	InJob
	Group string `path:"group"`
	Body  struct {
		Receipts []string `json:"receipts" maxItems:"5000"`
		Working  bool     `json:"working,omitempty" doc:"Acknowledge nothing yet, but keep the results for another 15 s"`
	}
}

func (s *server) resultRoutes() {
	result := schemaOf[Result](s)
	streamed := func(id, path, summary, mediaType string, schema *huma.Schema) route {
		r := s.route(id, http.MethodGet, path, summary, mayRead)
		r.limit, r.timeout = s.reads, 0
		r.Responses = map[string]*huma.Response{"200": {Description: summary, Content: content(mediaType, schema)}}
		return r
	}
	register(s, streamed("results", "/v1/jobs/{job}/results", "A job's results, one a line", jsonLines, result), s.results)
	register(s, streamed("result", "/v1/jobs/{job}/results/{cursor}", "One result", "application/json", result), s.result)
	register(s, streamed("body", "/v1/jobs/{job}/results/{cursor}/body", "A result's body", "application/octet-stream",
		&huma.Schema{Type: huma.TypeString, Format: "binary"}), s.body)
	search := s.route("search", http.MethodGet, "/v1/jobs/{job}/search", "Look through results for a moment, and list those that match", mayRead)
	search.limit = s.reads
	register(s, search, s.search)
	acknowledge := s.route("acknowledge", http.MethodPost, "/v1/jobs/{job}/groups/{group}/ack", "Say that a group's results are stored", mayFetch)
	acknowledge.MaxBodyBytes = 4 << 20
	register(s, acknowledge, func(ctx context.Context, in *acknowledgeInput) (*struct{}, error) {
		if in.Body.Working {
			return nil, s.Client.KeepWorking(ctx, in.Job, in.Group, in.Body.Receipts)
		}
		return nil, s.Client.Acknowledge(ctx, in.Job, in.Group, in.Body.Receipts)
	})
}

func (s *server) results(ctx context.Context, in *resultsInput) (*huma.StreamResponse, error) {
	options, err := in.options()
	if err != nil {
		return nil, err
	}
	out := newStream(in.writer, jsonLines)
	if in.Group != "" {
		return out.end(s.take(ctx, in, options.Filter, out))
	}
	options.Limit, options.Follow, options.Pause = in.Limit, in.Follow, func(client.Cursor) error { return out.flush() }
	options.Begun = func() {
		if in.Follow {
			_ = out.flush() // a caller that has gone ends ctx
		}
	}
	return out.end(s.Client.Scan(ctx, in.Job, options, func(at client.Cursor, r *task.FetchResult) error {
		return writeResult(out, at, "", in.shown(r))
	}))
}

func (s *server) take(ctx context.Context, in *resultsInput, filter client.Filter, out *stream) error {
	switch {
	case grantOf(ctx).ReadOnly:
		return huma.Error403Forbidden("this token is read-only, and a group keeps its place in the job")
	case len(in.Kind)+len(in.Status) > 0 || in.ID+in.Key+in.Contains != "" || in.Cursor != 0:
		return cli.Usagef("a group knows its own place, and can be filtered only by outcome and site")
	}
	options := client.TakeOptions{Outcomes: filter.Outcomes, Sites: filter.Sites, Limit: min(cmp.Or(in.Limit, usualGroupLimit), groupLimit)}
	if in.Follow {
		options.Wait = groupWait
	}
	done, err := s.Client.Take(ctx, in.Job, in.Group, options, func(at client.Cursor, receipt string, r *task.FetchResult) error {
		return writeResult(out, at, receipt, in.shown(r))
	})
	if done {
		in.writer.Header().Set("Fetchpoint-Done", "true")
	}
	return err
}

// writeResult writes a line of JSON that starts with the result's cursor and any receipt.
func writeResult(w io.Writer, at client.Cursor, receipt string, r *task.FetchResult) error {
	start := strconv.AppendUint([]byte(`{"cursor":`), uint64(at), 10)
	if receipt != "" {
		start = strconv.AppendQuote(append(start, `,"receipt":`...), receipt) // which is plain ASCII
	}
	return r.WriteJSON(&openingWith{w, append(start, ',')})
}

// openingWith replaces the brace that opens an object.
type openingWith struct {
	w     io.Writer
	start []byte
}

func (o *openingWith) Write(p []byte) (int, error) {
	if o.start == nil {
		return o.w.Write(p)
	}
	if _, err := o.w.Write(o.start); err != nil {
		return 0, err
	}
	o.start = nil
	n, err := o.w.Write(p[1:])
	return n + 1, err
}

func (s *server) result(ctx context.Context, in *resultInput) (*huma.StreamResponse, error) {
	r, err := s.Client.Result(ctx, in.Job, client.Cursor(in.Cursor))
	if err != nil {
		return nil, err
	}
	out := newStream(in.writer, "application/json")
	return out.end(writeResult(out, client.Cursor(in.Cursor), "", in.shown(r)))
}

// body never gives a page its own type, so that no browser shows it.
func (s *server) body(ctx context.Context, in *resultInput) (*huma.StreamResponse, error) {
	r, err := s.Client.Result(ctx, in.Job, client.Cursor(in.Cursor))
	if err != nil {
		return nil, err
	} else if !r.Page.HasBody() {
		return nil, huma.Error404NotFound(fmt.Sprintf("the result is %s, and has no body", r.Outcome))
	}
	page, err := r.Page.Open()
	if err != nil {
		return nil, err
	}
	defer page.Close()
	in.writer.Header().Set("Content-Disposition", "attachment")
	out := newStream(in.writer, "application/octet-stream")
	_, err = io.Copy(out, page)
	return out.end(err)
}

// Matches are the results that a search has found.
type Matches struct {
	Results []Summary `json:"results"`
	// Cursor is how far the search has got. More is false if that is the end of the job's results.
	Cursor uint64 `json:"cursor"`
	More   bool   `json:"more"`
}

// Summary is a result in brief.
type Summary struct {
	Cursor    uint64       `json:"cursor"`
	URL       string       `json:"url"`
	Outcome   task.Outcome `json:"outcome"`
	Status    int          `json:"status"`
	Error     *task.Error  `json:"error,omitempty"`
	FetchedAt time.Time    `json:"fetched_at"`
}

func (s *server) search(ctx context.Context, in *searchInput) (*Answer[Matches], error) {
	options, err := in.options()
	if err != nil {
		return nil, err
	}
	found, began := Matches{Results: []Summary{}, Cursor: in.Cursor}, time.Now()
	late := errors.New("the time is up")
	options.Limit, options.Pause = in.Limit, func(at client.Cursor) error {
		if found.Cursor = uint64(at); time.Since(began) > searchTime {
			return late
		}
		return nil
	}
	err = s.Client.Scan(ctx, in.Job, options, func(at client.Cursor, r *task.FetchResult) error {
		found.Results = append(found.Results, Summary{uint64(at), r.URL, r.Outcome, r.Status, r.Error, r.FetchedAt})
		return nil
	})
	if found.More = errors.Is(err, late) || len(found.Results) == in.Limit; errors.Is(err, late) {
		err = nil
	}
	return answer(found, err)
}
