package shell

// runTool runs a launch form that is no command and needs no connection.
func (s *shell) runTool(name string, args []string) (found bool, err error) {
	return false, nil
}
