package commands

import (
	"slices"
	"strings"

	"zksh/internal/output"
)

// helpTopic explains something that belongs to no one command.
type helpTopic struct {
	Name     string     `json:"name"`
	Detail   string     `json:"detail"`
	Terms    []helpTerm `json:"terms,omitempty"`
	Examples []string   `json:"examples"`
}

// helpTerm is a row of a topic's table.
type helpTerm struct {
	Term    string `json:"term"`
	Meaning string `json:"meaning"`
}

var helpTopics = []helpTopic{
	{
		Name:   "keys",
		Detail: "Grey text is a suggestion, which Enter never takes. Red is a mistake. Yellow is an open quote, or a node that does not exist yet.",
		Terms: []helpTerm{
			{"Right, End", "take the suggestion; Alt-F takes one word of it"},
			{"Tab", "complete, also inside names; /a/c finds /app/config"},
			{"Tab, arrows, Enter", "choose in the menu; Esc closes it"},
			{"Up, Down", "walk the earlier lines that start with what you typed"},
			{"Ctrl-R", "search the history"},
			{"Alt-.", "insert the last word of the line before"},
			{"Ctrl-A, Ctrl-E", "go to the start or the end"},
			{"Alt-B, Alt-F", "move by words"},
			{"Ctrl-W, Alt-D", "cut the word before or after the cursor"},
			{"Ctrl-U, Ctrl-K", "cut to the start or the end"},
			{"Ctrl-Y", "paste what you cut"},
			{"Ctrl-_", "undo an edit of the line"},
			{"Ctrl-X Ctrl-E", "edit the line in $EDITOR, then run it"},
			{"Ctrl-L", "clear the screen"},
			{"Ctrl-C", "cancel the command or the line"},
			{"Ctrl-Z", "suspend; the session expires if that lasts too long"},
			{"Ctrl-D", "leave, which releases locks and ephemeral nodes"},
		},
		Examples: []string{},
	},
	{
		Name: "patterns",
		Detail: "get, ls, stat, getAcl, du, tree, find, grep, locks, watch, log, set, setAcl, delete and deleteall take a pattern as their path. " +
			`* and ? match within a name, [a-c] one character, {a,b} each choice, and ** any number of levels. \* is a star. ` +
			"At the prompt an unquoted pattern expands, unless a node has that very name. Elsewhere, give --glob. " +
			"--exclude and find --name have the same syntax.",
		Examples: []string{"get /brokers/ids/*", "ls /app/{blue,green}", "delete /queue/job-* --dry-run"},
	},
	{
		Name: "risks",
		Detail: "A write that looks like a slip names its risk. On a terminal it asks. A script writes nothing and ends with 1, " +
			"unless it gives --allow RISK or --yes. zkCli's own forms meet a risk only at the prompt.",
		Terms: []helpTerm{
			{"wrong-root", "an export goes to a path above or below its own"},
			{"open-acl", "a value gets more readers, and no ACL was given"},
			{"bad-value", "a file empties a value, breaks its JSON, or is half merged"},
			{"unmatched-exclude", "an --exclude spares nothing, but nearly does"},
			{"clear-password", "a digest entry has a password in the place of its hash"},
			{"many-writes", "raising counters takes over 1,000,000 writes"},
			{"no-undo", "the journal has no room for what is replaced"},
		},
		Examples: []string{"set /app/flags/rollout --file /dev/null --allow bad-value"},
	},
	{
		Name: "pipes",
		Detail: "At the prompt, a lone | sends a command's output to your $SHELL, and > or >> to a file. " +
			"If the file cannot be written, the command does not run. Quote the sign to use it as data.",
		Examples: []string{"get /app/config | jq .pool", "ls -R /app > nodes.txt"},
	},
	{
		Name: "profiles",
		Detail: "A profile names an ensemble and how to log in to it. Write it in ~/.config/zksh/config.toml, or under $XDG_CONFIG_HOME. " +
			"Start with zksh --profile NAME, or switch with connect. Most launch options can be keys too.",
		Terms: []helpTerm{
			{"[profiles.prod]", "# its name"},
			{`hosts = ["zk1:2181", "zk2:2181"]`, "# as -server"},
			{`chroot = "/kafka"`, "# the node that shows as /"},
			{`auth-file = "~/.secrets/zk"`, "# holds digest:USER:PASSWORD"},
			{`tls-ca = "ca.pem"`, "# turns TLS on"},
			{`color = "red"`, "# of its name in the prompt"},
			{"confirm = true", "# the prompt asks before every write"},
			{"no-write = true", "# refuses every write"},
		},
		Examples: []string{"connect prod", "diff /app --to prod"},
	},
	{
		Name:   "zkcli",
		Detail: `Every zkCli command works as you know it. These are kept for its scripts, and most have a better form. "help COMMAND" explains one.`,
		Terms: []helpTerm{
			{"ls2 PATH", "ls -s PATH"},
			{"get PATH true", "get -w PATH fires once; get -W and watch go on"},
			{"addWatch PATH", "watch -R PATH, which also shows the values"},
			{"removewatches PATH", "unwatch PATH"},
			{"printwatches on|off", "mutes the events of watches"},
			{"getAllChildrenNumber PATH", "du PATH, which also adds up the bytes"},
			{"getEphemerals", "ours only; find / --ephemeral has everyone's"},
			{"history, redo NUMBER", "Up and Ctrl-R"},
			{"config", "ensemble, which also checks each server"},
			{"sync PATH", "waits until our server has caught up"},
			{"close", "closes the session, and keeps the prompt"},
		},
		Examples: []string{},
	},
}

func helpTopicNames() (names []string) {
	for _, topic := range helpTopics {
		names = append(names, topic.Name)
	}
	return names
}

// findHelpTopic also takes a name in the singular.
func findHelpTopic(name string) (_ helpTopic, found bool) {
	i := slices.IndexFunc(helpTopics, func(topic helpTopic) bool {
		return strings.EqualFold(topic.Name, name) || strings.EqualFold(topic.Name, name+"s")
	})
	if i < 0 {
		return helpTopic{}, false
	}
	return helpTopics[i], true
}

func (t helpTopic) Render(page *output.Page) {
	page.Put(output.Strong, t.Name).End()
	t.renderBody(page)
}

func (t helpTopic) renderBody(page *output.Page) {
	page.Paragraph("  ", t.Detail)
	if len(t.Terms) > 0 {
		page.End()
		t.renderTerms(page)
	}
	if len(t.Examples) > 0 {
		page.End()
	}
	for _, example := range t.Examples {
		page.Put(output.Faint, "  > ").Line(example)
	}
}

// renderTerms wraps each meaning in its own column on a terminal.
func (t helpTopic) renderTerms(page *output.Page) {
	const margins = 4 // the indent, and the gap between the columns
	widest := 0
	for _, term := range t.Terms {
		widest = max(widest, len(term.Term))
	}
	var rows [][]output.Cell
	for _, term := range t.Terms {
		name := "  " + term.Term
		lines := []string{term.Meaning}
		if page.Terminal {
			lines = output.Fill(strings.Fields(term.Meaning), page.Width-widest-margins)
		}
		for _, line := range lines {
			rows = append(rows, []output.Cell{{Text: name, Style: output.Accent}, {Text: line}})
			name = ""
		}
	}
	page.Align(rows)
}
