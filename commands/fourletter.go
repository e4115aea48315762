package commands

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/lazy"
	"zksh/internal/output"
	"zksh/internal/session"
	"zksh/internal/znode"
)

var fourLetters = lazy.Regexp(`^[a-z]{4}$`)

func init() {
	declare(command.Command{
		Name: "4lw", Family: command.Servers, Needs: znode.Live,
		Summary: "send the servers a four-letter word",
		Detail: "Asks every host of -server at once, and needs no session. A lone server's answer is printed as it came; " +
			"of several, each is headed by its address. Only stmk takes a MASK. --no-write refuses crst, srst and stmk.",
		Flags: []command.Flag{
			{Long: "members", Help: "ask the members that -server leaves out too"},
			{Long: "host", Takes: command.Value{Name: "HOST", Suggest: listedHosts}, Help: "ask only this server"},
		},
		Exclusive: [][]string{{"members", "host"}},
		Args: []command.Arg{
			{Value: command.Value{Name: "WORD", Suggest: func(*command.Env) []string { return ensemble.Words() }}},
			{Value: command.Value{Name: "MASK"}, Optional: true},
		},
		Examples: []string{"4lw srvr", "4lw --members ruok"},
		Run:      runFourLetter,
	})
}

func listedHosts(env *command.Env) []string { return env.Session().Config().Address.Hosts }

func runFourLetter(ctx context.Context, call *command.Call) error {
	word, err := wordToSend(call)
	if err != nil {
		return err
	}
	if ensemble.ChangesServer(word) {
		if err := call.Session().CheckWritable(""); err != nil {
			return err
		}
	}
	config := call.Session().Config()
	if call.Has("host") {
		if config.Address, err = session.ParseAddress(call.Text("host")); err != nil {
			return err
		}
	}
	var answers []ensemble.Answer
	err = askServers(ctx, call, func() {
		servers := ensemble.ServersAt(config.Address.Hosts)
		if call.Has("members") {
			servers = ensemble.AskMembers(ctx, call.Session()).Servers
		}
		answers = ensemble.AskAll(ctx, config, servers, word)
	})
	if err != nil {
		return err
	}
	return showAnswers(call, word[:4], answers)
}

// wordToSend appends to stmk its mask, which the server reads as eight bytes.
func wordToSend(call *command.Call) (string, error) {
	word := strings.ToLower(call.Arg(0))
	switch {
	case !fourLetters().MatchString(word):
		return "", call.Usagef("WORD must be four letters, such as srvr or mntr")
	case word != "stmk" && call.HasArg(1):
		return "", call.Usagef("only stmk takes a MASK")
	case word != "stmk":
		return word, nil
	case !call.HasArg(1):
		return "", call.Missing("MASK")
	}
	mask, err := strconv.ParseUint(call.Arg(1), 0, 63)
	if err != nil {
		return "", call.Usagef("MASK must be a number, such as 306 or 0x132")
	}
	return string(binary.BigEndian.AppendUint64([]byte(word), mask)), nil
}

// showAnswers reports each server's failure in its place, and ends with the highest status.
func showAnswers(call *command.Call, word string, answers []ensemble.Answer) error {
	status := 0
	for i, answer := range answers {
		if answer.Err == nil {
			if err := call.Out.ToStdout(wordAnswer{answer.Server, word, answer.Text, len(answers) > 1}); err != nil {
				return err
			}
			continue
		}
		failure := unanswered(answer.Server+": "+answer.Err.Error(), answer.Err)
		if len(answers) == 1 {
			return failure
		}
		// Advice that holds for several servers is given once, with the last.
		if i+1 < len(answers) && ensemble.Advice(answers[i+1].Err) == failure.Hint {
			failure.Hint = ""
		}
		call.Out.ToStderr(failure)
		status = max(status, failure.Status)
	}
	if status != 0 {
		return command.Exit(status)
	}
	return nil
}

// unanswered is the failure of a question to a server.
func unanswered(message string, cause error) *command.Failure {
	hint := cmp.Or(ensemble.Advice(cause), command.Explain(cause).Hint)
	adminFailed := errors.As(cause, new(*ensemble.AdminError))
	if errors.Is(cause, ensemble.ErrRefused) && !adminFailed {
		return &command.Failure{Name: "WordRefused", Message: message, Hint: hint, Status: command.StatusRefused}
	}
	return &command.Failure{Name: "NoAnswer", Message: message, Hint: hint, Status: command.StatusUnavailable}
}

type wordAnswer struct {
	Server string `json:"server"`
	Word   string `json:"word"`
	Answer string `json:"answer"`

	headed bool
}

func (w wordAnswer) Render(page *output.Page) {
	if w.headed {
		page.Put(output.Strong, "==> "+w.Server+" <==").End()
	}
	if w.headed || page.Terminal {
		page.Block(w.Answer)
	} else {
		page.Bytes([]byte(w.Answer))
	}
}
