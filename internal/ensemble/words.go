// Package ensemble asks servers about themselves, with four-letter words or through their AdminServer,
// and judges their health. That needs no session, so it works when there is no quorum.
package ensemble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"zksh/internal/bounded"
	"zksh/internal/crash"
	"zksh/internal/session"
)

// maxAnswer bounds one server's answer. The watch and session dumps of a busy server come near it.
const maxAnswer = 64 << 20

var (
	// ErrNotServing is the answer of a server that runs but has no quorum.
	ErrNotServing = errors.New("not serving requests")
	// ErrRefused is the answer to a word outside the server's whitelist.
	ErrRefused = errors.New("not in the server's 4lw.commands.whitelist")

	errHungUp = errors.New("it hung up without an answer")
)

// Words lists the words that ZooKeeper 3.9 knows.
func Words() []string {
	return strings.Fields("conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs")
}

// ChangesServer reports the words that reset a server's counters or set its trace mask.
func ChangesServer(word string) bool {
	return word == "crst" || word == "srst" || strings.HasPrefix(word, "stmk")
}

// Answer is what one server said to a word, or why it said nothing useful.
type Answer struct {
	Server string
	Text   string
	Err    error
}

// AskAll sends a word to all the servers at once. The answers are in their order.
func AskAll(ctx context.Context, config session.Config, servers []Server, word string) []Answer {
	return concurrently(servers, func(server Server) Answer {
		text, err := server.send(ctx, config, word)
		return Answer{Server: server.Address, Text: text, Err: err}
	})
}

// send sends a word, with any operand after its four letters. The whole answer must come within the connect timeout.
func (s *Server) send(ctx context.Context, config session.Config, word string) (string, error) {
	name := word[:4]
	refusal := fmt.Errorf("%s is %w", name, ErrRefused)
	switch {
	case s.hasNoAddress():
		return "", s.Err
	case slices.Contains(s.refused, name):
		return "", refusal
	}
	ctx, cancel := withAnswerLimit(ctx, config)
	defer cancel()
	conn, err := config.Dial(ctx, s.Address)
	if session.IsHangUp(err) {
		return "", hungUp(config, name)
	}
	if err != nil {
		return "", networkError(ctx, config, err)
	}
	s.remote = cmp.Or(s.remote, conn.RemoteAddr().String())
	s.wordsSent++
	text, err := exchange(ctx, conn, word)
	switch {
	case session.IsHangUp(err), err == nil && text == "" && name != "hash": // only the history of digests may be empty
		return "", hungUp(config, name)
	case err != nil:
		return "", networkError(ctx, config, err)
	case strings.HasPrefix(text, name+" is not executed because it is not in the whitelist"):
		s.refused = append(slices.Clip(s.refused), name)
		return "", refusal
	case saysNotServing(text):
		return "", ErrNotServing
	}
	return text, nil
}

func withAnswerLimit(ctx context.Context, config session.Config) (context.Context, context.CancelFunc) {
	limit := cmp.Or(config.ConnectTimeout, session.DefaultConnectTimeout)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %v", limit))
}

// networkError leaves out the address, which the caller names.
func networkError(ctx context.Context, config session.Config, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
		return errors.New(config.Reason(err))
	}
	return err
}

// hungUp names the possible causes, since the server tells none.
func hungUp(config session.Config, word string) error {
	causes := "this machine may have reached its maxClientCnxns"
	if config.TLS == nil {
		causes += ", or this is a TLS port"
	}
	if !slices.Contains(Words(), word) {
		causes = word + " is an unknown word, or " + causes
	} else if word == "dirs" {
		causes += ", or it is older than this word"
	}
	return fmt.Errorf("%w: %s", errHungUp, causes)
}

func saysNotServing(text string) bool {
	return strings.HasPrefix(text, "This ZooKeeper instance is not currently serving requests") ||
		strings.HasPrefix(text, "This instance is not currently serving requests") // ClickHouse Keeper
}

func exchange(ctx context.Context, conn net.Conn, word string) (string, error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := readAnswer(conn)
	return string(answer), err
}

func readAnswer(from io.Reader) ([]byte, error) {
	answer, err := bounded.ReadAll(from, maxAnswer)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, errors.New("the answer is over the limit of 64 MiB")
	}
	return answer, err
}

// forEach works on all items at once, and may change them.
func forEach[T any](items []T, work func(i int, item *T)) {
	var running sync.WaitGroup
	for i := range items {
		running.Go(func() {
			defer crash.Guard()
			work(i, &items[i])
		})
	}
	running.Wait()
}

func concurrently[In, Out any](inputs []In, work func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	forEach(inputs, func(i int, input *In) { outputs[i] = work(*input) })
	return outputs
}
