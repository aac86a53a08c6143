package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoJob means that a job does not exist, or is being removed.
var ErrNoJob = errors.New("no such job")

// ErrReplaced means that the task stream has been deleted, or made anew, under a running program.
var ErrReplaced = errors.New("the task stream is not the one that this program started with; restart it")

// ErrChanged means that somebody else wrote first.
var ErrChanged = errors.New("changed by another program")

// ErrNoRoom is what a worker gets, in place of a wait, when a job's stream is full or cannot be
// made. A client waits, and gets it only if the account's limits allow no more streams.
var ErrNoRoom = errors.New("NATS has no room: free some disk, raise the limit or remove a job")

// Refusal is an error that trying again will not cure, as the state of a job or group does not allow the call.
type Refusal struct{ error }

// Refusef makes a Refusal.
func Refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// errAgain asks retry for another attempt.
var errAgain = errors.New("not ready")

// Error codes of the JetStream API that nats.go does not name.
const (
	codeNoResources       = 10023
	codeMaxConsumers      = 10026
	codeNotClustered      = 10074
	codeMaxBytesRequired  = 10113
	codeNoTier            = 10120
	codeMaxAckPending     = 10121
	codeMemoryFull        = 10028
	codeStorageFull       = 10047
	codeAccountFull       = 10002
	codeMaxStreams        = 10027
	codeStoreFailed       = 10077
	codeNoPeers           = 10005
	codeDeleteFailed      = 10057
	codeSequenceNotFound  = 10043
	codeDuplicateInFlight = 10158
	codeWrongSequence     = 10164
	codeBatchIncomplete   = 10176
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

// full reports whether NATS lacks room. Two of its codes also stand for a server that is down or stopping.
func full(err error) bool {
	switch {
	case hasCode(err, codeStoreFailed):
		return !strings.Contains(err.Error(), "store is closed")
	case hasCode(err, codeNoPeers):
		return strings.Contains(err.Error(), "insufficient storage") && !strings.Contains(err.Error(), "peer offline")
	}
	return errors.Is(err, errHalfFull) || errors.Is(err, errStoreFull) || hasCode(err, codeMemoryFull, codeStorageFull, codeAccountFull)
}

var errStoreFull = errors.New("the server's max_file_store is used up")

// asWriteError marks the one case in which codeNoResources means that NATS is full: the answer to a publish.
func asWriteError(err error) error {
	if hasCode(err, codeNoResources) {
		return fmt.Errorf("%w: %w", errStoreFull, err)
	}
	return err
}

// unplaced reports whether a cluster has too few nodes up to take a new stream or consumer.
func unplaced(err error) bool { return hasCode(err, codeNoResources, codeNoPeers) && !full(err) }

// conflicted reports whether a compare-and-set lost.
func conflicted(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, codeWrongSequence)
}

// transient reports whether waiting may cure an error.
func transient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return full(err) || api.Code == 503 || api.Code == 429 || hasCode(err, codeStoreFailed, codeNoPeers, codeDuplicateInFlight, codeBatchIncomplete)
	}
	for _, cause := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded,
		nats.ErrDisconnected, nats.ErrConnectionReconnecting, jetstream.ErrNoStreamResponse, errAgain, errHalfFull,
	} {
		if errors.Is(err, cause) {
			return true
		}
	}
	_, socket := errors.AsType[*net.OpError](err) // nats.go passes these on as they are
	return socket
}
