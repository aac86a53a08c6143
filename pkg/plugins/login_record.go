package plugins

import (
	"sync"
	"time"
)

const (
	// maxFutileLogins stops a login that the site seems to accept, but that never holds, from being sent for each task.
	maxFutileLogins = 5
	// refusalMemory is how long a login that seems to have been refused is not sent again.
	refusalMemory = time.Minute
)

// loginRecord is what has come of one worker's logins to a site. It is for sites whose answer does not say that a password is wrong.
type loginRecord struct {
	mu sync.Mutex
	// proven is set once any page has been seen logged in, and futile counts the renewals since the last.
	proven bool
	futile int
	// cookieless is when the last login was made, if it set no cookie.
	cookieless time.Time
}

func (r *loginRecord) loggedIn(setCookie bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cookieless = time.Time{}
	if !setCookie {
		r.cookieless = time.Now()
	}
}

func (r *loginRecord) sawPage() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.proven, r.futile = true, 0
}

// seemsRefused reports whether nothing speaks for the last login having worked.
func (r *loginRecord) seemsRefused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.proven && time.Since(r.cookieless) < refusalMemory
}

// tooManyRenewals counts one. A task's later tries count only if the login set no cookie,
// as it may be that task's page which ends each session.
func (r *loginRecord) tooManyRenewals(firstTry bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if firstTry || !r.cookieless.IsZero() {
		r.futile++
	}
	if r.futile <= maxFutileLogins {
		return false
	}
	r.futile = maxFutileLogins - 1 // one more try, once the failure has lapsed
	return true
}
