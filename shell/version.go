package shell

import (
	"runtime/debug"

	"zksh/internal/output"
)

type versionRecord struct {
	Version string `json:"version"`
}

func (v versionRecord) Render(page *output.Page) { page.Line("zksh " + v.Version) }

func version() versionRecord {
	if info, ok := debug.ReadBuildInfo(); ok {
		return versionRecord{info.Main.Version}
	}
	return versionRecord{"(unknown)"}
}
