package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"zksh/internal/command"
	"zksh/internal/session"
)

const defaultRetryDelay = 100 * time.Millisecond

// parseRetry reads none, times:N[,DELAY], for:DURATION[,DELAY] or [backoff:]BASE,MAX,N.
func parseRetry(text string) (*session.RetryPolicy, error) {
	spelled := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if spelled == "none" {
		return &session.RetryPolicy{}, nil
	}
	kind, list, named := strings.Cut(spelled, ":")
	if !named {
		kind, list = "backoff", spelled
	}
	fields := strings.Split(list, ",")
	policy := &session.RetryPolicy{Delay: defaultRetryDelay, Outages: true}
	var firstErr, delayErr, countErr error
	switch {
	case kind == "times" && len(fields) <= 2:
		policy.Times, firstErr = parseCount(fields[0])
	case kind == "for" && len(fields) <= 2:
		policy.For, firstErr = positiveDuration(fields[0])
	case kind == "backoff" && len(fields) == 3:
		policy.Delay, firstErr = positiveDuration(fields[0])
		policy.MaxDelay, delayErr = positiveDuration(fields[1])
		policy.Times, countErr = parseCount(fields[2])
		if delayErr == nil && policy.MaxDelay < policy.Delay {
			delayErr = errors.New("MAX must not be less than BASE")
		}
	default:
		return nil, errors.New("write none, times:N[,DELAY], for:DURATION[,DELAY] or backoff:BASE,MAX,N")
	}
	if len(fields) == 2 {
		policy.Delay, delayErr = command.ParseDuration(fields[1])
	}
	return policy, cmp.Or(firstErr, delayErr, countErr)
}

func parseCount(text string) (int, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of retries", text)
	}
	return int(count), nil
}
