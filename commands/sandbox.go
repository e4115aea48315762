package commands

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"zksh/internal/command"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/sandbox"
	"zksh/internal/session"
)

func init() {
	declare(command.Command{
		Name: "sandbox", Family: command.Servers,
		Summary: "stop and start the servers of --sandbox",
		Detail: "Alone, it lists them, and on a terminal the data folders that open can read. stop kills a server as a crash would, and start runs it again with its data. " +
			"SERVER is its number, leader, follower, current (the one we are connected to) or all. It touches no other servers.",
		Args: []command.Arg{
			{Value: command.Value{Name: "ACTION", Choices: []string{"stop", "start"}}, Optional: true},
			{Value: command.Value{Name: "SERVER", Suggest: sandboxServerWords}, Optional: true},
		},
		Examples: []string{"sandbox", "sandbox start all"},
		Run:      runSandbox,
	})
}

func sandboxServerWords(env *command.Env) []string {
	if env.Sandbox == nil {
		return nil
	}
	var words []string
	for _, member := range env.Sandbox.Members() {
		words = append(words, strconv.Itoa(member.ID))
	}
	return append(words, "leader", "follower", "current", "all")
}

func runSandbox(ctx context.Context, call *command.Call) error {
	switch {
	case call.Sandbox == nil:
		return command.Refuse("NoSandbox", "", "There is no sandbox: start zksh with --sandbox=3.")
	case call.HasArg(0) && !call.HasArg(1):
		return call.Missing("SERVER")
	}
	servers, err := surveySandbox(ctx, call)
	if err != nil {
		return err
	}
	if !call.HasArg(0) {
		return call.Out.ToStdout(servers)
	}
	chosen, err := servers.choose(call, strings.ToLower(call.Arg(1)))
	if err != nil {
		return err
	}
	if call.Arg(0) == "start" {
		return startSandboxServers(ctx, call, chosen)
	}
	for _, server := range chosen {
		if !server.Running {
			call.Out.InfoToStderr(output.Normal, fmt.Sprintf("Server %d was not running.", server.ID))
			continue
		}
		server.member.Stop()
		call.Out.InfoToStderr(output.Normal, fmt.Sprintf("Stopped server %d (%s, %s).", server.ID, server.Address, server.Role))
	}
	return nil
}

func startSandboxServers(ctx context.Context, call *command.Call, chosen []sandboxServer) error {
	defer call.Terminal.Status("")
	if !slices.ContainsFunc(chosen, func(s sandboxServer) bool { return !s.Running }) {
		call.Out.InfoToStderr(output.Normal, "Already running.")
		return nil
	}
	for _, server := range chosen {
		if server.Running {
			continue
		}
		call.Terminal.Status(fmt.Sprintf("Starting server %d…", server.ID))
		if err := server.member.Start(ctx); err != nil {
			return err
		}
		call.Out.InfoToStderr(output.Normal, fmt.Sprintf("Started server %d (%s).", server.ID, server.Address))
	}
	if !call.Sandbox.MajorityRuns() {
		call.Out.InfoToStderr(output.Caution, "There is no quorum until another one starts.")
		return nil
	}
	call.Terminal.Status("Waiting for the quorum…")
	return call.Sandbox.AwaitService(ctx)
}

type sandboxRecord struct {
	Servers []sandboxServer `json:"servers"`
}

type sandboxServer struct {
	ID      int           `json:"id"`
	Address string        `json:"server"`
	Running bool          `json:"running"`
	Role    ensemble.Role `json:"role"`
	Current bool          `json:"current"`

	member *sandbox.Member
}

// surveySandbox does not go by the session's hosts, since connect may have taken that elsewhere.
func surveySandbox(ctx context.Context, call *command.Call) (sandboxRecord, error) {
	var record sandboxRecord
	hosts := strings.Split(call.Sandbox.Hosts(), ",")
	survey := ensemble.AskListed(ctx, session.Config{Address: session.Address{Hosts: hosts}})
	status := call.Session().Status()
	for i, member := range call.Sandbox.Members() {
		record.Servers = append(record.Servers, sandboxServer{
			ID: member.ID, Address: member.Addr(), Running: member.Running(), Role: survey.Servers[i].Role,
			Current: status.Link != nil && status.Server == member.Addr(), member: member,
		})
	}
	return record, context.Cause(ctx)
}

func (r sandboxRecord) choose(call *command.Call, word string) ([]sandboxServer, error) {
	if words := sandboxServerWords(call.Env); !slices.Contains(words, word) {
		return nil, call.Usagef("SERVER must be one of %s", strings.Join(words, ", "))
	}
	if word == "all" {
		return r.Servers, nil
	}
	for _, server := range r.Servers {
		if word == strconv.Itoa(server.ID) || word == string(server.Role) || word == "current" && server.Current {
			return []sandboxServer{server}, nil
		}
	}
	if word == "current" {
		return nil, command.Refuse("NoSuchServer", "", "We are connected to none of the sandbox's servers.")
	}
	return nil, command.Refuse("NoSuchServer", "", "The sandbox has no "+word+" now.")
}

func (r sandboxRecord) Render(page *output.Page) {
	var rows [][]output.Cell
	for _, server := range r.Servers {
		state := roleCell(server.Role)
		if !server.Running {
			state.Text = "stopped"
		}
		current := ""
		if server.Current {
			current = "current"
		}
		row := []output.Cell{{Text: strconv.Itoa(server.ID), Right: true}, {Text: server.Address}, state, {Text: current}}
		if page.Terminal {
			row = append(row, output.Cell{Text: server.member.DataDir()})
		}
		rows = append(rows, row)
	}
	page.Table([]string{"ID", "SERVER", "STATE", "", "DATADIR"}, rows)
}
