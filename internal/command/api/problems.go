package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fetchpoint/fetchpoint/internal/broker"
	"github.com/fetchpoint/fetchpoint/internal/command/cli"
	"github.com/fetchpoint/fetchpoint/internal/command/settings"
	"github.com/fetchpoint/fetchpoint/pkg/client"
)

var errSilent = errors.New("NATS does not answer")

// problemOf gives an error its status. What is not the caller's doing is NATS's.
func problemOf(err error) huma.StatusError {
	if known, ok := errors.AsType[huma.StatusError](err); ok {
		return known
	}
	_, refused := errors.AsType[client.Refusal](err)
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, client.ErrNoJob), errors.Is(err, client.ErrNoResult), errors.Is(err, settings.ErrNotStored):
		status = http.StatusNotFound
	case cli.IsUsage(err), errors.Is(err, client.ErrReceipt):
		status = http.StatusBadRequest
	case errors.Is(err, broker.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, client.ErrKeyReused):
		status = http.StatusUnprocessableEntity
	case refused, errors.Is(err, client.ErrKeyInUse), errors.Is(err, client.ErrRunEnded):
		status = http.StatusConflict
	case errors.Is(err, client.ErrNoRoom):
		status = http.StatusInsufficientStorage
	case errors.Is(err, context.Canceled):
		err = errors.New("the server is stopping")
	}
	return huma.NewError(status, err.Error())
}

func writeProblem(w http.ResponseWriter, err error) {
	problem := problemOf(err)
	switch problem.GetStatus() {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.GetStatus())
	_ = json.NewEncoder(w).Encode(problem) // fails only if the caller has gone
}

// limit bounds the calls of one kind that are in progress.
type limit struct {
	places chan struct{}
	what   string
}

func newLimit(most int, what string) limit { return limit{make(chan struct{}, most), what} }

func (l limit) enter() error {
	select {
	case l.places <- struct{}{}:
		return nil
	default:
		return huma.Error429TooManyRequests(fmt.Sprintf("%d %s are in progress, which is the limit", cap(l.places), l.what))
	}
}

func (l limit) leave() { <-l.places }
