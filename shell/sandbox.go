package shell

import (
	"context"
	"fmt"

	"zksh/internal/output"
	"zksh/internal/sandbox"
	"zksh/internal/session"
	"zksh/internal/znode"
)

var exampleTree = []struct{ path, value string }{
	{"/app", ""},
	{"/app/config", `{"pool":10,"timeout":"30s","features":{"search":true,"export":false}}`},
	{"/app/flags", ""},
	{"/app/flags/maintenance", "off"},
	{"/app/flags/rollout", "25%"},
	{"/app/locks", ""},
	{"/app/workers", ""},
	{"/app/workers/worker-1", "192.0.2.11:8080"},
	{"/app/workers/worker-2", "192.0.2.12:8080"},
}

// openSandbox starts the servers that --sandbox asks for.
func (s *shell) openSandbox() (closeSandbox func(), err error) {
	if s.options.sandbox == 0 {
		return func() {}, nil
	}
	s.env.Terminal.Status("Starting ZooKeeper…")
	ensemble, err := sandbox.Start(s.alive, sandbox.Options{Members: s.options.sandbox})
	s.env.Terminal.Status("")
	if err != nil {
		return nil, err
	}
	closeSandbox = func() {
		if err := ensemble.Close(); err != nil {
			s.out.WarnToStderr("The sandbox was not completely removed: " + err.Error())
		}
	}
	if err := createExampleTree(s.alive, ensemble.Hosts()); err != nil {
		closeSandbox()
		return nil, fmt.Errorf("the sandbox's example tree: %w", err)
	}
	s.env.Sandbox = ensemble
	if s.env.HasPrompt() {
		s.out.InfoToStderr(output.Faint, "This sandbox goes when you leave. Join it from another terminal with:")
		s.out.InfoToStderr(output.Faint, "  zksh -server "+ensemble.Hosts())
		if s.options.sandbox > 1 {
			s.out.InfoToStderr(output.Faint, `To watch a failover, try "ensemble", "sandbox stop leader", "sandbox start all".`)
		}
	}
	return closeSandbox, nil
}

func createExampleTree(ctx context.Context, hosts string) error {
	address, err := session.ParseAddress(hosts)
	if err != nil {
		return err
	}
	client := session.Open(session.Config{Address: address, ConnectTimeout: session.DefaultTimeout})
	defer client.Close()
	steps := make([]znode.Step, len(exampleTree))
	for i, node := range exampleTree {
		steps[i] = znode.CreateStep(znode.NewNode{Path: node.path, Data: []byte(node.value), ACL: znode.OpenACL()})
	}
	_, err = client.Write(ctx, steps...)
	return err
}
