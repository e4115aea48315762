package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"zksh/internal/image"
	"zksh/internal/sandbox"

	"zksh/internal/lock"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/znode"
	"zksh/internal/zpath"
)

// Exit statuses.
const (
	StatusRefused        = 1
	StatusUnavailable    = 69
	StatusTimeout        = 124
	StatusLockLost       = 125
	StatusUnknownCommand = 127
	StatusInterrupted    = 130
)

// ErrQuit ends the shell, with the status of the command before.
var ErrQuit = errors.New("quit")

// Failure is an error as the user sees it: a record for stderr and an exit status.
type Failure struct {
	Name    string // the JSON error, such as NoNode
	Path    string
	Message string // empty for a failure that only sets the status
	Hint    string // shown on a line of its own
	Status  int
	// Log is what another program has printed. It keeps its lines.
	Log string
	// Where is the FILE:LINE of a script's command.
	Where string
	// Stops ends piped input, which otherwise goes on after an error.
	Stops bool
	// Risk names what --allow would accept, for the error Risk.
	Risk string
	// Cause is the error that Explain has put into these words.
	Cause error
}

func (f *Failure) Unwrap() error { return f.Cause }

// Exit is a failure that prints nothing, for a command that has already printed the reason.
func Exit(status int) error { return &Failure{Status: status} }

// Refuse is a failure with status 1.
func Refuse(name, path, message string) *Failure {
	return &Failure{Name: name, Path: path, Message: message, Status: StatusRefused}
}

func (c *Command) usageError(format string, operands ...any) error {
	return Refuse("Usage", "", c.Name+": "+fmt.Sprintf(format, operands...))
}

func (f *Failure) Error() string {
	if f.Message == "" {
		return fmt.Sprintf("exit status %d", f.Status)
	}
	return f.Message
}

// WithHint adds a sentence to the line under an error's message.
func WithHint(err error, hint string) error {
	failure := Explain(err)
	failure.addHint(hint)
	return failure
}

// flagHints names the flag that helps with an error of a lower package. Those packages know no flags.
var flagHints = []struct {
	cause error
	hint  string
}{
	{image.ErrHiddenDigests, "--no-acl leaves ACLs out."},
	{session.ErrMaybeTLSPort, "Try --tls."},
	{session.ErrNotInSystemStore, "Name another trust store with --tls-ca."},
	{session.ErrNoClientCertificate, "Give --tls-cert and --tls-key, or a key store."},
	{znode.AuthRequired, "Log in with --jaas, or with --auth where the server enforces the digest scheme."},
}

// Explain turns any error into a new Failure. It is the one place that gives errors their names, statuses and fixed hints.
func Explain(err error) *Failure {
	known, isFailure := errors.AsType[*Failure](err)
	if isFailure && known.Cause != nil {
		return new(*known)
	}
	failure := Refuse("Failed", "", err.Error())
	if isFailure {
		*failure = *known
	} else if problem, ok := errors.AsType[*lock.Error](err); ok {
		failure = lockFailure(problem)
	} else if errors.Is(err, context.Canceled) {
		*failure = Failure{Name: "Interrupted", Message: "Interrupted", Status: StatusInterrupted}
	}
	failure.Cause = err
	request, isRequest := errors.AsType[*znode.Error](err)
	switch {
	case isRequest:
		// An interrupted write keeps the exit status of the signal or timeout.
		failure.Name = request.Code.Error()
		failure.Path = request.Path
		failure.Message = request.Error()
		failure.Hint = request.Detail
		if znode.Unreachable(request) {
			failure.Status = StatusUnavailable
		}
		err = errors.Join(request, request.Cause)
	case errors.As(err, new(zpath.Error)):
		failure.Name = "BadPath"
	case errors.As(err, new(*image.FormatError)):
		failure.Name = "BadExport"
	case errors.Is(err, sandbox.ErrNotStarted):
		failure.Message, failure.Log, _ = strings.Cut(failure.Message, "\n")
	}
	for _, flag := range flagHints {
		if errors.Is(err, flag.cause) {
			failure.addHint(flag.hint)
		}
	}
	return failure
}

func (f *Failure) addHint(hint string) {
	if !strings.Contains(f.Hint, hint) {
		f.Hint = strings.TrimSpace(f.Hint + " " + hint)
	}
}

func (f *Failure) Render(page *output.Page) {
	message := f.Message
	if f.Where != "" {
		message = f.Where + ": " + message
	}
	page.Message(output.Bad, message)
	if f.Log != "" {
		page.Block(f.Log)
	}
	if f.Hint != "" {
		page.Message(output.Normal, f.Hint)
	}
}

func (f *Failure) MarshalJSON() ([]byte, error) {
	message := f.Message
	if f.Log != "" {
		message += "\n" + f.Log
	}
	if f.Hint != "" {
		message = strings.TrimSuffix(message, ".") + ". " + f.Hint
	}
	return json.Marshal(struct {
		Error   string `json:"error"`
		Path    string `json:"path"`
		Message string `json:"message"`
		Risk    string `json:"risk,omitempty"`
		Where   string `json:"where,omitempty"`
	}{f.Name, f.Path, message, f.Risk, f.Where})
}
