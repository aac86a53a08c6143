package leader

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fetchpoint/fetchpoint/internal/base/clock"
	"github.com/fetchpoint/fetchpoint/internal/catalog"
)

// settleTime is longer than the other workers take to hear of a change.
const settleTime = 2 * time.Second

// review moves waiting sites when their settings change. It starts with all of them, as they may have
// changed while nobody led. It does each change twice, as a worker that has not heard yet can undo the first.
func (l *leader) review(ctx context.Context) error {
	l.Catalog.TakeChanged()
	changed, again := map[string]bool{catalog.AllKeys: true}, false
	for {
		var err error
		if changed[catalog.AllKeys] {
			err = l.term.ReviewAll()
		} else {
			err = l.term.Review(slices.Sorted(maps.Keys(changed)))
		}
		if err != nil {
			return err
		}
		l.Wake()
		timeout := settleTime
		if !again {
			clear(changed)
			timeout = clock.Forever
		}
		again, err = l.Clock.Wait(ctx, l.Catalog.Changes(), timeout)
		if err != nil {
			return nil // the term is over
		}
		if again {
			maps.Copy(changed, l.Catalog.TakeChanged())
		}
	}
}
