package commands

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"

	"zksh/internal/command"
	"zksh/internal/output"
)

func init() {
	declare(command.Command{
		Name: "version", Family: command.Shell,
		Summary:  "print zksh's version",
		Examples: []string{"version"},
		Run: func(_ context.Context, call *command.Call) error {
			return call.Out.ToStdout(cliVersion{ThisBuild().Version})
		},
	})
}

// cliVersion keeps the start of zkCli's line, for scripts that cut it off.
type cliVersion struct {
	Version string `json:"version"`
}

func (v cliVersion) Render(page *output.Page) { page.Line("ZooKeeper CLI version: zksh " + v.Version) }

// Build is what the Go toolchain recorded. A build from a git checkout
// has its tag or commit as the version; any other has "(devel)".
type Build struct {
	Version   string    `json:"version"`
	Commit    string    `json:"commit,omitempty"`
	Committed time.Time `json:"committed,omitzero"`
	Go        string    `json:"go"`
	Platform  string    `json:"platform"`
}

func (b Build) Render(page *output.Page) {
	page.Linef("zksh %s (%s, %s)", b.Version, b.Go, b.Platform)
}

// ThisBuild describes the running program.
func ThisBuild() Build {
	build := Build{Version: "(unknown)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}
	build.Version = info.Main.Version
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			build.Commit = setting.Value
		case "vcs.time":
			build.Committed, _ = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return build
}
