package task

import (
	"errors"
	"fmt"
)

// Kind names the cause of an unsuccessful outcome.
type Kind string

// The kinds of error. docs/results.md says when each arises.
const (
	KindInvalid Kind = "invalid"

	KindStatus   Kind = "status"
	KindRedirect Kind = "redirect"

	KindRobots         Kind = "robots"
	KindPrivateAddress Kind = "private_address"
	KindNotAllowed     Kind = "not_allowed"

	KindDNS               Kind = "dns"
	KindConnect           Kind = "connect"
	KindProxy             Kind = "proxy"
	KindTLS               Kind = "tls"
	KindTimeout           Kind = "timeout"
	KindReset             Kind = "reset"
	KindProtocol          Kind = "protocol"
	KindTruncated         Kind = "truncated"
	KindCorrupt           Kind = "corrupt"
	KindTooLarge          Kind = "too_large"
	KindTooManyRedirects  Kind = "too_many_redirects"
	KindRobotsUnavailable Kind = "robots_unavailable"
	KindThrottled         Kind = "throttled"
	KindBanned            Kind = "banned"
	KindLogin             Kind = "login"
	KindSitemap           Kind = "sitemap"
	KindRender            Kind = "render"
	KindPlugin            Kind = "plugin"
	KindSettings          Kind = "settings"
	KindResources         Kind = "resources"
	KindInterrupted       Kind = "interrupted"
	KindCrashed           Kind = "crashed"
	KindCancelled         Kind = "cancelled"
)

// Kinds lists every built-in kind.
var Kinds = []Kind{
	KindInvalid, KindStatus, KindRedirect, KindRobots, KindPrivateAddress, KindNotAllowed, KindDNS, KindConnect,
	KindProxy, KindTLS, KindTimeout, KindReset, KindProtocol, KindTruncated, KindCorrupt, KindTooLarge,
	KindTooManyRedirects, KindRobotsUnavailable, KindThrottled, KindBanned, KindLogin, KindSitemap, KindRender,
	KindPlugin, KindSettings, KindResources, KindInterrupted, KindCrashed, KindCancelled,
}

// Outcome returns the outcome of a task that ends with this kind of error.
func (k Kind) Outcome() Outcome {
	switch k {
	case KindInvalid:
		return Invalid
	case KindStatus, KindRedirect:
		return HTTPError
	case KindRobots, KindPrivateAddress, KindNotAllowed:
		return Blocked
	}
	return Failed
}

// Error is the cause of an unsuccessful outcome. Its message holds no secret.
type Error struct {
	Kind    Kind   `json:"kind" msgpack:"kind"`
	Message string `json:"message" msgpack:"message"`
	// Unsent is true only when the request surely did not reach the server.
	Unsent bool `json:"-" msgpack:"-"`
	// Definite means that the answer will not change soon: a name server has said that the name
	// does not exist, or a certificate, on either side of a handshake, was refused.
	Definite bool `json:"-" msgpack:"-"`
}

// Errorf makes an Error of a kind.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the Error inside err, or else err's text under the fallback kind.
func AsError(err error, fallback Kind) *Error {
	if cause, ok := errors.AsType[*Error](err); ok {
		return cause
	}
	return &Error{Kind: fallback, Message: err.Error()}
}

func (e *Error) Error() string { return string(e.Kind) + ": " + e.Message }
