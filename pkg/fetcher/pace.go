package fetcher

import "time"

// Pace returns the site's tokens and the delay of each, such that no period of Rate ever
// sees more than its requests.
func (s *Settings) Pace() (delay time.Duration, tokens int) {
	delay, tokens = s.Delay, max(s.Concurrency, 1)
	if quota := s.Rate; quota.Requests > 0 {
		tokens = min(tokens, quota.Requests)
		each := time.Duration(quota.Requests / tokens)
		delay = max(delay, (quota.Per+each-1)/each)
	}
	return delay, tokens
}
