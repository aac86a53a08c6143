package clock

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitEndsWithWhicheverComesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := WithTimeout(t.Context(), System, time.Minute)
		defer cancel()
		signal := NewSignal()
		System.After(time.Second, func() { signal.Raise(); signal.Raise() })
		time.Sleep(2 * time.Second)
		if signalled, err := System.Wait(ctx, signal, Forever); !signalled || err != nil {
			t.Errorf("a raised signal: %t, %v", signalled, err)
		}
		if signalled, err := System.Wait(ctx, signal, time.Second); signalled || err != nil {
			t.Errorf("a timeout: %t, %v", signalled, err)
		}
		either, cancelEither := WithEither(t.Context(), System, ctx)
		defer cancelEither()
		if err := Sleep(either, System, Forever); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a context's end: %v", err)
		}
	})
}

func TestAGroupWaitsForAllItsMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, began := NewGroup(System), time.Now()
		group.Go(func() {})
		synctest.Wait()
		group.Go(func() { time.Sleep(time.Second) })
		group.Go(func() { time.Sleep(time.Hour) })
		group.Wait()
		if waited := time.Since(began); waited != time.Hour {
			t.Errorf("waited %v", waited)
		}
	})
}
