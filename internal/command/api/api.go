// Package api is the HTTP API: a thin layer over package client, which keeps no state of its own.
// docs/api.md describes it.
package api

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fetchpoint/fetchpoint/internal/base/version"
	"github.com/fetchpoint/fetchpoint/pkg/client"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher"
	"github.com/fetchpoint/fetchpoint/pkg/fetcher/sites"
	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Config is what the API serves.
type Config struct {
	Client *client.Client
	Fleet  string
	// Authorize returns what a request may do, or nil if it has no valid token.
	Authorize func(*http.Request) *Grant
	// Defaults and Sites are what the workers' settings build on, where the stored ones say nothing.
	Defaults fetcher.Settings
	Sites    map[string]sites.Layer
}

type server struct {
	Config
	api      huma.API
	overview overviewCache
	// The limits on calls in progress.
	calls, fetches, reads, adds, largeAdds limit
}

// New returns the handler of /v1/ and /openapi.json.
func New(config Config) http.Handler {
	s := &server{
		Config: config, calls: newLimit(256, "calls"), fetches: newLimit(10_000, "fetches"), reads: newLimit(64, "reads of results"),
		adds: newLimit(64, "uploads"), largeAdds: newLimit(4, "uploads of over 1 MiB or of unknown size"),
	}
	mux := http.NewServeMux()
	s.api = humago.New(mux, description())
	s.fetchRoutes()
	s.taskRoutes()
	s.resultRoutes()
	s.statusRoutes()
	s.controlRoutes()
	s.settingsRoutes()
	return s.authenticate(mux)
}

func description() huma.Config {
	config := huma.DefaultConfig("Fetchpoint", version.String())
	config.CreateHooks, config.DocsPath, config.SchemasPath = nil, "", ""
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[task.Value](), reflect.TypeFor[json.RawMessage]())
	return config
}

// route is an operation, with who may call it and how many at once.
type route struct {
	huma.Operation
	needs right
	limit limit
	// timeout is zero for a call that takes as long as its work does.
	timeout time.Duration
}

// quick bounds a call that only asks NATS a few questions.
const quick = 15 * time.Second

func (s *server) route(id, method, path, summary string, needs right) route {
	return route{needs: needs, limit: s.calls, timeout: quick, Operation: huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, RejectUnknownQueryParameters: true,
	}}
}

func register[In, Out any](s *server, r route, handle func(context.Context, *In) (*Out, error)) {
	r.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		request, w := humago.Unwrap(ctx)
		if err := s.admit(request, r); err != nil {
			writeProblem(w, err)
			return
		}
		defer r.limit.leave()
		if r.Method != http.MethodGet && r.needs != mayFetch {
			defer s.overview.expire()
		}
		next(ctx)
	}}
	if described := r.RequestBody; described != nil { // the handler streams it, and huma would read it first if it knew
		r.RequestBody = nil
		defer func() { s.api.OpenAPI().Paths[r.Path].Post.RequestBody = described }()
	}
	huma.Register(s.api, r.Operation, func(ctx context.Context, in *In) (*Out, error) {
		if r.timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, r.timeout, errSilent)
			defer cancel()
		}
		out, err := handle(ctx, in)
		if err != nil {
			return nil, problemOf(err)
		}
		return out, nil
	})
}

// admit takes a place in the route's limit.
func (s *server) admit(request *http.Request, r route) error {
	if err := grantOf(request.Context()).check(r.needs, request.PathValue("job"), request.Method); err != nil {
		return err
	}
	if !s.Client.Connected() {
		return huma.Error503ServiceUnavailable("NATS is out of reach")
	}
	return r.limit.enter()
}

// Answer is a JSON response.
type Answer[T any] struct{ Body T }

func answer[T any](body T, err error) (*Answer[T], error) { return &Answer[T]{body}, err }

// InJob is the part of a path that names a job.
type InJob struct {
	Job string `path:"job" pattern:"^[A-Za-z0-9_-]{1,64}$" patternDescription:"1 to 64 letters, digits, - or _"`
}

// Paging selects part of a list.
type Paging struct {
	Search string `query:"search" maxLength:"255" doc:"Part of a name"`
	Offset int    `query:"offset" minimum:"0" maximum:"1000000"`
	Limit  int    `query:"limit" minimum:"1" maximum:"5000" default:"50"`
}

// Raw gives a handler the request and the response, for a body that is streamed.
type Raw struct {
	request *http.Request
	writer  http.ResponseWriter
}

// Resolve implements huma.Resolver.
func (r *Raw) Resolve(ctx huma.Context) []error {
	r.request, r.writer = humago.Unwrap(ctx)
	return nil
}

// written is the output of a handler that has written its own response.
var written = &huma.StreamResponse{Body: func(huma.Context) {}}

func schemaOf[T any](s *server) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func content(mediaType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}
