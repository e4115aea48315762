package commands

import (
	"context"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
)

func init() {
	declare(command.Command{
		Name: "help", Family: command.Shell,
		Summary: "list the commands, or explain one",
		Detail:  "It also explains " + output.Series(helpTopicNames()) + ".",
		Args: []command.Arg{{
			Value: command.Value{Name: "COMMAND", Suggest: func(env *command.Env) []string {
				return append(env.Table.Names(), helpTopicNames()...)
			}},
			Optional: true,
		}},
		Flags:    []command.Flag{{Long: "all", Help: "list each command with its summary"}},
		Examples: []string{"help", "help get"},
		Run:      runHelp,
	})
}

func runHelp(_ context.Context, call *command.Call) error {
	if call.HasArg(0) {
		if topic, found := findHelpTopic(call.Arg(0)); found {
			return call.Out.ToStdout(topic)
		}
		c, err := call.Table.Lookup(call.Arg(0))
		if err != nil {
			return err
		}
		return call.Out.ToStdout(describeCommand(c))
	}
	var overview helpOverview
	for _, c := range call.Table.All() {
		overview.Commands = append(overview.Commands, describeCommand(c))
	}
	overview.summaries = call.Has("all")
	return call.Out.ToStdout(overview)
}

type commandHelp struct {
	Name     string         `json:"name"`
	Aliases  []string       `json:"aliases,omitempty"`
	Family   command.Family `json:"family"`
	Usage    string         `json:"usage"`
	Summary  string         `json:"summary"`
	Detail   string         `json:"detail"`
	Flags    []flagHelp     `json:"flags,omitempty"`
	Examples []string       `json:"examples,omitempty"`
}

type flagHelp struct {
	Flag string `json:"flag"`
	Help string `json:"help"`
}

func describeCommand(c *command.Command) commandHelp {
	help := commandHelp{
		Name: c.Name, Aliases: c.Aliases, Family: c.Family, Usage: c.Usage(),
		Summary: c.Summary, Detail: c.Description(), Examples: c.Examples,
	}
	for _, flag := range c.Flags {
		help.Flags = append(help.Flags, flagHelp{flag.Synopsis(), flag.Help})
	}
	return help
}

func (h commandHelp) Render(page *output.Page) {
	h.renderUsage(page)
	topic := helpTopic{Detail: h.Detail, Examples: h.Examples}
	if len(h.Aliases) > 0 {
		topic.Detail += " Also called " + strings.Join(h.Aliases, " or ") + "."
	}
	for _, flag := range h.Flags {
		topic.Terms = append(topic.Terms, helpTerm{flag.Flag, flag.Help})
	}
	topic.renderBody(page)
}

// renderUsage breaks a long synopsis between its brackets.
func (h commandHelp) renderUsage(page *output.Page) {
	line := ""
	for part := range strings.SplitAfterSeq(h.Usage, "] ") {
		if line != "" && len(line+part) > page.Width {
			page.Put(output.Strong, strings.TrimRight(line, " ")).End()
			line = strings.Repeat(" ", len(h.Name)+1)
		}
		line += part
	}
	page.Put(output.Strong, line).End()
}
