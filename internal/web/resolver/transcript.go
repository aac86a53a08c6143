package resolver

import (
	"math"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// summary is what the name servers said in one look-up, which asks for each search domain in turn.
type summary struct {
	asked bool
	// conclusive means that each name asked for got an answer, if only a denial.
	conclusive bool
	// exists means that one of those names exists, though perhaps with no address.
	exists bool
	// ttl is the shortest in the last answer, aliases included.
	ttl time.Duration
}

// transcript collects a summary. Go's resolver may still add to it after its caller has given up.
type transcript struct {
	mu   sync.Mutex
	said summary
	// name was asked for last, and settled says that it got an answer.
	name    dnsmessage.Name
	settled bool
	// skipped means that an earlier name got none.
	skipped bool
}

func (t *transcript) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.said.asked, t.said.conclusive = true, false
}

// add records one exchange. The reply is empty if none came.
func (t *transcript) add(query, reply []byte) {
	var parser dnsmessage.Parser
	if _, err := parser.Start(query); err != nil {
		return
	}
	asked, _ := parser.Question()
	header, err := parser.Start(reply)
	exists := err == nil && header.RCode == dnsmessage.RCodeSuccess
	denied := err == nil && header.RCode == dnsmessage.RCodeNameError

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.name.Length > 0 && t.name != asked.Name && !t.settled {
		t.skipped = true
	}
	t.name, t.settled = asked.Name, exists || denied
	t.said.conclusive = t.settled && !t.skipped
	if exists {
		t.said.exists, t.said.ttl = true, shortestTTL(&parser)
	}
}

func (t *transcript) summary() summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.said
}

func shortestTTL(reply *dnsmessage.Parser) time.Duration {
	if reply.SkipAllQuestions() != nil {
		return 0
	}
	for shortest := maxTTL; ; {
		record, err := reply.AnswerHeader()
		if err != nil {
			return shortest
		}
		if record.TTL > math.MaxInt32 || reply.SkipAnswer() != nil { // RFC 2181, section 8
			return 0
		}
		shortest = min(shortest, time.Duration(record.TTL)*time.Second)
	}
}
