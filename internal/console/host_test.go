//go:build unix

package console_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"zksh/internal/console"
	"zksh/internal/crash"
	"zksh/internal/output"
	"zksh/internal/testkit/termtest"
)

const hostVariable = "CONSOLE_TEST_HOST"

func TestMain(m *testing.M) {
	if os.Getenv(hostVariable) != "" {
		runHost()
		return
	}
	os.Exit(m.Run())
}

// host is a small shell. It reports each line that it reads, and takes orders
// for background work from file descriptor 3.
type host struct {
	*console.Console
	prefix  atomic.Value
	loaded  atomic.Bool
	proceed chan struct{}
	history []string
}

func runHost() {
	console.LimitLines(1 << 20)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	h := &host{proceed: make(chan struct{}, 1), history: []string{"set /a 'one\ntwo\x1b[31m\xff'", "get /alpha", "ls /beta", "get /gamma"}}
	h.prefix.Store(output.Line{}.Add(output.Good, "zk").Add(output.Normal, "> "))
	h.Console = console.Open(console.Options{
		In: os.Stdin, Out: os.Stdout, Color: os.Getenv("NO_COLOR") == "", AppendOnly: os.Getenv("APPEND_ONLY") != "",
	})
	prompt := console.Prompt{
		Prefix:   func() output.Line { return h.prefix.Load().(output.Line) },
		Complete: h.complete,
		Advise:   h.advise,
		Edit:     h.edit,
		History:  h.history,
	}
	defer h.Close()
	crash.Go(h.takeOrders)
	for {
		line, err := h.ReadLine(ctx, prompt)
		switch {
		case err == nil:
			h.run(ctx, line)
		case errors.Is(err, console.ErrInterrupted) || errors.Is(err, console.ErrLineTooLong):
			fmt.Fprintln(h, "error:", err)
		default:
			h.Close()
			fmt.Fprintln(h, "end:", err)
			return
		}
	}
}

func (h *host) run(ctx context.Context, line string) {
	ctx, cancel := h.Interruptible(ctx)
	defer cancel()
	report := func(answer string, err error) { fmt.Fprintf(h, "answer %q %v\n", answer, err) }
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "wait":
		fmt.Fprintln(h, "waiting")
		select {
		case <-h.proceed:
		case <-ctx.Done():
			fmt.Fprintln(h, "cancelled:", context.Cause(ctx))
			return
		}
		if rest == "ask" {
			report(h.Ask(ctx, "sure? "))
		}
	case "secret":
		report(h.Secret(ctx, "password: "))
	case "more":
		report(h.ReadLine(ctx, console.Labelled("> ")))
	case "fail":
		fmt.Fprintln(h, "dropped:", h.DropPaste())
	case "partial":
		fmt.Fprint(h, "no newline")
	case "lend":
		child := exec.Command("sh", "-c", rest)
		child.Stdin = os.Stdin
		child.Stdout = os.Stdout
		child.Stderr = os.Stderr
		err := h.Lend(func() error {
			fmt.Fprintln(h, "held")
			return child.Run()
		})
		fmt.Fprintln(h, "child:", err, "command:", ctx.Err())
	default:
		if len(line) > 1000 {
			fmt.Fprintf(h, "got %d bytes\n", len(line))
		} else {
			fmt.Fprintf(h, "got %q\n", line)
		}
	}
}

func (h *host) takeOrders() {
	for orders := bufio.NewScanner(os.NewFile(3, "orders")); orders.Scan(); {
		switch verb, rest, _ := strings.Cut(orders.Text(), " "); verb {
		case "event":
			fmt.Fprintln(h, rest)
		case "flood":
			count, _ := strconv.Atoi(rest)
			for i := range count {
				fmt.Fprint(h, "event ", i, "\n")
			}
		case "prefix":
			h.prefix.Store(output.Line{}.Add(output.Normal, rest))
			h.Refresh()
		case "load":
			h.loaded.Store(true)
			h.Refresh()
		case "status":
			h.Status(rest)
		case "proceed":
			h.proceed <- struct{}{}
		case "panic":
			panic("on purpose")
		}
	}
}

func (h *host) complete(before, _ string) console.Completion {
	completion := console.Completion{Start: strings.LastIndexByte(before, ' ') + 1}
	word := before[completion.Start:]
	names := []string{"/apple ", "/apricot ", "/avocado/", "/日本語 "}
	switch {
	case strings.HasPrefix(word, "/slow") && !h.loaded.Load():
		fmt.Fprintln(h, "loading")
		return console.Completion{Start: completion.Start, Loading: true}
	case strings.HasPrefix(word, "/slow"):
		names = []string{"/slowly "}
	case strings.HasPrefix(word, "/n"):
		names = nil
		for i := range 500 {
			names = append(names, fmt.Sprintf("/node%03d ", i))
		}
	case h.loaded.Load():
		names = names[:1]
	}
	for _, name := range names {
		if strings.HasPrefix(name, word) {
			completion.Candidates = append(completion.Candidates, console.Candidate{Insert: name, Label: strings.Trim(name, "/ "), Detail: "node"})
		}
	}
	if word == "/n" {
		completion.Common.Insert = "/node"
	}
	completion.Total = len(completion.Candidates)
	if word == "/node" {
		completion.Total = 5000
	}
	if word == "/p" {
		completion.Candidates = []console.Candidate{
			{Insert: "/pa ", Label: "first" + strings.Repeat("語", 40) + "last", Detail: "ephemeral"},
			{Insert: "/pb ", Label: "\x1b[2Jb"},
		}
		completion.Preview = func(index int) console.Preview {
			return console.Preview{Title: "title", Text: []string{"one\n\x1b[2J日本", strings.Repeat("word\n", 100)}[index]}
		}
	}
	return completion
}

// advise suggests and marks only in lines that start with "say".
func (h *host) advise(before, after string) console.Advice {
	var advice console.Advice
	line := before + after
	if !strings.HasPrefix(line, "say") {
		return advice
	}
	if rest, found := strings.CutPrefix("say /日本/語 again", line); found {
		advice.Suggestion = rest
	}
	if strings.HasPrefix("say to ", line) {
		advice.Hint = "WHOM"
	}
	if start := strings.Index(line, "bad"); start >= 0 {
		advice.Marks = []console.Mark{{Start: start, End: len(line), Style: output.Bad}}
	}
	return advice
}

func (h *host) edit(line string) (string, error) {
	if line == "refused" {
		return "", errors.New("the editor failed")
	}
	return line + " edited\nsecond\n", nil
}

// session is the test's side of a host.
type session struct {
	*termtest.Terminal
	t      *testing.T
	orders io.Writer
}

func start(t *testing.T, cols, rows int, env ...string) session {
	t.Helper()
	t.Parallel()
	taken, orders, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	t.Cleanup(func() { orders.Close() })
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(append(os.Environ(), hostVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0", "LC_ALL=C.UTF-8"), env...)
	cmd.ExtraFiles = []*os.File{taken}
	s := session{termtest.Start(t, cmd, cols, rows), t, orders}
	s.WaitFor("zk>")
	return s
}

func (s session) order(text string) {
	s.t.Helper()
	if _, err := fmt.Fprintln(s.orders, text); err != nil {
		s.t.Fatal(err)
	}
}

// shows waits for exactly these rows.
func (s session) shows(rows ...string) {
	s.t.Helper()
	want := strings.Join(rows, "\n")
	defer func() {
		if s.t.Failed() {
			s.t.Logf("wanted:\n%s", want)
		}
	}()
	s.WaitUntil(func(screen string) bool { return screen == want })
}

func (s session) cursorAt(column, row int) {
	s.t.Helper()
	s.WaitUntil(func(string) bool {
		x, y := s.Cursor()
		return x == column && y == row
	})
}

func (s session) got(line string) {
	s.t.Helper()
	s.WaitFor(fmt.Sprintf("got %q", line))
}
