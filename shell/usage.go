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
	page.Block("zksh is a shell for ZooKeeper.")
	page.End()
	var rows [][]output.Cell
	for _, form := range launchForms() {
		rows = append(rows, output.Cells("  "+form[0], form[1]))
	}
	page.Align(rows)
	page.End()
	page.Line("Options come before the command, with one dash or two:")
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

// launchForms lists each way to start zksh, and what it does.
func launchForms() [][2]string {
	forms := [][2]string{
		{"zksh [options]", "the prompt"},
		{"zksh [options] COMMAND ARG...", "one command"},
		{"zksh [options] < commands", "go on after an error"},
		{"zksh [options] --script FILE", "stop at the first error"},
	}
	for _, tool := range tools {
		forms = append(forms, [2]string{"zksh " + tool.Usage(), tool.Summary})
	}
	return forms
}
