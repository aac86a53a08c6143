package ui

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fetchpoint/fetchpoint/pkg/client"
)

// test/api drives the page itself in Chromium.

func TestTheReadOnlyForm(t *testing.T) {
	view := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte("view of " + r.URL.Path)) })
	handler := ReadOnly(view, "f", func(context.Context) (*client.Status, error) { return nil, errors.New("NATS is away") })
	for request, want := range map[string]string{
		"GET /":               "<title>Fetchpoint",
		"GET /console.json":   `"api":"view/v1/"`,
		"GET /view/v1/status": "view of /v1/status",
		"GET /v1/status":      "404",
		"GET /status.json":    `"error":"NATS is away"`,
		"POST /":              "can only be read",
		"POST /status.json":   "can only be read",
	} {
		method, path, _ := strings.Cut(request, " ")
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, httptest.NewRequest(method, path, nil))
		if !strings.Contains(recorder.Body.String(), want) || recorder.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: %.200s", request, recorder.Body)
		}
	}
}
