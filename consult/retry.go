package consult

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// retryFor is how long throttles and server errors are retried.
const retryFor = 30 * time.Second

// retry repeats try while its fault says that it may pass and there is time.
func retry(ctx context.Context, progress func(string), try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = 500*time.Millisecond, 2
	var giveUp time.Time
	for tries := 1; ; tries++ {
		err := try()
		failure, ok := errors.AsType[*gemini.Error](err)
		if !ok || tries > failure.Retries {
			return err
		}
		if tries == 1 {
			giveUp = time.Now().Add(retryFor)
			// The fault says more than a timeout would.
			if deadline, ok := ctx.Deadline(); ok && deadline.Before(giveUp) {
				giveUp = deadline
			}
		}
		pause := max(failure.Wait, pauses.NextBackOff())
		if time.Until(giveUp) < pause {
			return err
		}
		progress(fmt.Sprintf("Trying again in %.1f s (%s)", pause.Seconds(), fault.From(err).Kind))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
