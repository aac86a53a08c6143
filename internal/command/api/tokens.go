package api

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fetchpoint/fetchpoint/pkg/task"
)

// Grant is what a token may do. The zero value is everything.
type Grant struct {
	// Name is empty for the main token.
	Name     string `yaml:"name" json:"name"`
	ReadOnly bool   `yaml:"read_only" json:"read_only"`
	// Jobs, if there are any, are the only ones in reach. A name that ends in * stands for all that start so.
	Jobs []string `yaml:"jobs" json:"jobs"`
	// StatusOnly keeps results and settings out of reach too.
	StatusOnly bool `yaml:"-" json:"status_only"`
}

// right is what a route needs. One that changes anything also needs a token that is not read-only.
type right int

const (
	mayLook right = iota
	mayRead
	mayFetch
	// mayRun is for what affects all jobs.
	mayRun
)

// fetchJob has the token's single fetches. Each token has its own, so that they share no cookies.
func (g *Grant) fetchJob() string { return strings.TrimSuffix("api-"+g.Name, "-") }

func (g *Grant) covers(job string) bool {
	return len(g.Jobs) == 0 || !g.ReadOnly && job == g.fetchJob() || slices.ContainsFunc(g.Jobs, func(pattern string) bool {
		start, open := strings.CutSuffix(pattern, "*")
		return job == pattern || open && strings.HasPrefix(job, start)
	})
}

func (g *Grant) check(needs right, job, method string) error {
	switch {
	case g.StatusOnly && needs != mayLook:
		return huma.Error403Forbidden("this page shows status alone; `seeder serve` has the rest")
	case g.ReadOnly && method != http.MethodGet && method != http.MethodHead:
		return huma.Error403Forbidden("this token is read-only")
	case job != "" && !g.covers(job):
		return huma.Error403Forbidden("this token is not for that job")
	case needs == mayRun && len(g.Jobs) > 0:
		return huma.Error403Forbidden("this token is limited to some jobs, and the call concerns all")
	}
	return nil
}

// Tokens are kept by their hashes, so that the time of a look-up tells nothing.
type Tokens map[[sha256.Size]byte]*Grant

// shortestToken is too long to guess over HTTP, if it is random.
const shortestToken = 16

// Add enters a token.
func (t Tokens) Add(token string, grant Grant) error {
	hash := sha256.Sum256([]byte(token))
	switch {
	case token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }):
		return errors.New("a token is made of ASCII letters, digits and signs")
	case t[hash] != nil:
		return errors.New("the same token is given twice")
	}
	t[hash] = &grant
	return nil
}

// Weak reports whether a token is short enough to be guessed.
func Weak(token string) bool { return len(token) < shortestToken }

// Read adds the tokens of a YAML file.
func (t Tokens) Read(file io.Reader) error {
	var entries []struct {
		Token string `yaml:"token"`
		Grant `yaml:",inline"`
	}
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err := decoder.Decode(&entries); err != nil && !errors.Is(err, io.EOF) {
		// The library's message may quote a token.
		return fmt.Errorf("it must be a list of entries with name, token, and optionally read_only and a list of jobs%s", lineOf.FindString(err.Error()))
	}
	names := map[string]bool{}
	for i, entry := range entries {
		err := t.Add(entry.Token, entry.Grant)
		switch {
		case entry.Name == "" || !task.ValidName(entry.fetchJob()) || names[entry.Name]:
			err = errors.New("it needs a name of its own, of up to 60 letters, digits, - or _")
		case Weak(entry.Token):
			err = fmt.Errorf("its token needs at least %d characters", shortestToken)
		case entry.Jobs != nil && len(entry.Jobs) == 0:
			err = errors.New("its list of jobs is empty; leave it out to allow all")
		}
		if names[entry.Name] = true; err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return nil
}

var lineOf = regexp.MustCompile(`\s+line \d+`)

// Authorize is for Config.
func (t Tokens) Authorize(r *http.Request) *Grant {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	return t[sha256.Sum256([]byte(strings.TrimSpace(token)))]
}

type grantKey struct{}

func grantOf(ctx context.Context) *Grant { return ctx.Value(grantKey{}).(*Grant) }

// authenticate also answers in JSON where mux has no route.
func (s *server) authenticate(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// No answer is ever a page, whatever a fetched body holds.
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
		grant := s.Authorize(r)
		_, pattern := mux.Handler(r)
		switch {
		case grant == nil && r.URL.Path != "/openapi.json":
			writeProblem(w, huma.Error401Unauthorized("send a valid token, as Authorization: Bearer TOKEN"))
		case pattern == "":
			writeProblem(w, huma.Error404NotFound(fmt.Sprintf("there is no %.10s %.200s; /openapi.json lists the calls", r.Method, r.URL.Path)))
		default:
			mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), grantKey{}, grant)))
		}
	})
}
