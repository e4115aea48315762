package shell

import "slices"

// startsInView reports whether the program's one command is a full-screen view, with a person at the terminal.
func (s *shell) startsInView() bool {
	words := s.options.words
	if len(words) == 0 || s.env.ZkCli || s.options.json || slices.Contains(words, "--json") {
		return false
	}
	declared, err := s.env.Table.Lookup(words[0])
	return err == nil && declared.FullScreen && isTerminal(s.env.Stdin) && s.out.Stdout.Terminal
}

// runView runs the view as if it had been typed at the prompt, so that what it changes is confirmed in the same way.
func (s *shell) runView() error {
	ctx, stop := s.prompt.console.Interruptible(s.alive)
	err := s.execute(ctx, s.out, s.options.words)
	stop()
	if err != nil || !s.env.StayAtPrompt {
		return err
	}
	return s.runPrompt()
}
