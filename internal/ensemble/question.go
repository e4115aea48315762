package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"zksh/internal/session"
)

// question is one thing that a server can tell in two ways: to a four-letter word, or through its AdminServer.
type question[T any] struct {
	// words are tried in order. parseText reads the answer to any of them.
	words     []string
	parseText func(text string) (T, error)
	// command is the AdminServer's. It only reads.
	command   string
	parseJSON func(answer []byte) (T, error)
}

// ask turns to the AdminServer only if the words are refused.
func (q question[T]) ask(ctx context.Context, config session.Config, server *Server) (answer T, err error) {
	var refusal error
	for _, word := range q.words {
		text, err := server.send(ctx, config, word)
		if err == nil {
			return q.parseText(text)
		}
		if !errors.Is(err, ErrRefused) {
			return answer, err
		}
		refusal = cmp.Or(refusal, err)
	}
	if errors.Is(server.Err, ErrNotServing) {
		return answer, ErrNotServing // a server looks at its whitelist first
	}
	if len(config.Admin.Ports) == 0 {
		return answer, refusal
	}
	answer, err = q.askAdmin(ctx, config, server)
	if err != nil && !errors.Is(err, ErrNotServing) {
		return answer, fmt.Errorf("%w, and %w", refusal, err)
	}
	return answer, err
}

func (q question[T]) askAdmin(ctx context.Context, config session.Config, server *Server) (answer T, err error) {
	admin := server.admin
	switch {
	case len(config.Admin.Ports) == 0:
		return answer, ErrNeedsAdmin
	case admin.err != nil:
		return answer, admin.err
	case admin.address == "":
		return answer, ErrNotServing // when it was surveyed
	}
	body, err := runAdminCommand(ctx, config, admin.address, q.command)
	if err != nil {
		return answer, err
	}
	answer, err = q.parseJSON(body)
	if err != nil {
		return answer, &AdminError{admin.address, fmt.Errorf("its answer to %s cannot be read: %w", q.command, err)}
	}
	return answer, nil
}

// Advice says what would let a server answer, or is "".
func Advice(err error) string {
	switch {
	case errors.As(err, new(*AdminError)):
		return "Check admin.enableServer and admin.serverPort in zoo.cfg. " +
			"HTTPS needs --admin https:PORT and --tls-ca, with --tls=false if the client port is plain."
	case errors.Is(err, ErrNeedsAdmin):
		return "Start zksh with --admin PORT, which is usually 8080."
	case errors.Is(err, ErrRefused):
		return "With --admin PORT, which is usually 8080, all commands but 4lw ask the AdminServer instead."
	}
	return ""
}

// ErrPartialList means that every server answered, but something may be missing from the answers.
var ErrPartialList = errors.New("the list may be incomplete")

// Gaps are what a list from all members may lack.
type Gaps struct {
	// Failures are the members that did not tell their part.
	Failures []Answer
	// Partial, if not nil, is an ErrPartialList with its reason.
	Partial     error
	AnyAnswered bool
}

// gather asks all servers that take clients at once, and returns what they told by their addresses.
func gather[T any](s Survey, ask func(*Server) (T, error)) (map[string]T, Gaps) {
	servers := s.withClients()
	answers := make([]T, len(servers))
	failures := make([]error, len(servers))
	forEach(servers, func(i int, server *Server) { answers[i], failures[i] = ask(server) })

	told := map[string]T{}
	var gaps Gaps
	for i, server := range servers {
		if failures[i] != nil {
			gaps.Failures = append(gaps.Failures, Answer{Server: server.Address, Err: failures[i]})
		} else {
			told[server.Address] = answers[i]
			gaps.AnyAnswered = true
		}
	}
	if len(s.Membership.Members) == 0 && s.count(Leader, Follower, Observer) > 0 {
		gaps.Partial = fmt.Errorf("%w: there may be members that -server does not list", ErrPartialList)
	}
	return told, gaps
}

// Unanswered are the failures that matter. A server that does not serve has no clients, so it counts only if none answered.
func (g Gaps) Unanswered() []Answer {
	return filter(g.Failures, func(failure Answer) bool { return !g.AnyAnswered || !errors.Is(failure.Err, ErrNotServing) })
}

// Err is nil only if the list is known to be whole.
func (g Gaps) Err() error {
	var all []error
	for _, failure := range g.Unanswered() {
		all = append(all, fmt.Errorf("%s: %w", failure.Server, failure.Err))
	}
	return cmp.Or(errors.Join(all...), g.Partial)
}
