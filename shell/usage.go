package shell

import (
	"flag"
	"strings"

	"zksh/internal/command"
	"zksh/internal/output"
)

// usage is the text of --help.
type usage struct{ table *command.Table }

func (u usage) Render(page *output.Page) {
	page.Block(`zksh is a shell for ZooKeeper.

  zksh [options]                  the prompt
  zksh [options] COMMAND ARG...   one command
  zksh [options] < commands       go on after an error
  zksh [options] --script FILE    stop at the first error

Options come before the command, with one dash or two:`)
	new(options).flags().VisitAll(func(f *flag.Flag) {
		placeholder, help := flag.UnquoteUsage(f)
		page.Put(output.Strong, "  "+strings.TrimSpace(optionName(f)+" "+placeholder)).End()
		page.Paragraph("      ", help)
	})
	page.End()
	page.Line("Commands:")
	page.Paragraph("  ", strings.Join(u.table.Names(), " "))
	page.End()
	page.Line(`"zksh help COMMAND" explains one.`)
}
