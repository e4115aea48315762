package shell

import (
	"runtime"
	"runtime/debug"
	"time"

	"zksh/internal/output"
)

// versionRecord is what the Go toolchain recorded. A build from a git checkout
// has its tag or commit as the version; any other has "(devel)".
type versionRecord struct {
	Version   string    `json:"version"`
	Commit    string    `json:"commit,omitempty"`
	Committed time.Time `json:"committed,omitzero"`
	Go        string    `json:"go"`
	Platform  string    `json:"platform"`
}

func (v versionRecord) Render(page *output.Page) {
	page.Linef("zksh %s (%s, %s)", v.Version, v.Go, v.Platform)
}

func version() versionRecord {
	record := versionRecord{Version: "(unknown)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return record
	}
	record.Version = info.Main.Version
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			record.Commit = setting.Value
		case "vcs.time":
			record.Committed, _ = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return record
}
