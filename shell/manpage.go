package shell

import (
	"cmp"
	"flag"
	"strings"
	"time"

	"zksh/commands"
	"zksh/internal/command"
)

// manPage returns zksh(1) as lines of roff, from the same declarations as help.
func manPage(table *command.Table) []string {
	var page roff
	built := commands.ThisBuild()
	page.request(".TH ZKSH 1", cmp.Or(built.Committed, time.Now()).Format(time.DateOnly), "zksh "+built.Version, "User Commands")
	page.request(".nh")
	page.request(".ad l")
	page.request(".SH NAME")
	page.text("zksh - a shell for ZooKeeper")
	page.request(".SH SYNOPSIS")
	page.entries(launchForms())
	page.request(".SH DESCRIPTION")
	page.text("zksh replaces zkCli: it takes the same commands and gives a pipe the same output. It adds undo, " +
		"the past from a server's data files, live views of the tree and the load, permanent watches, locks and work on whole trees. Stdout carries results and nothing else. " +
		"Every form closes its session on the way out, so ephemeral nodes and locks go at once.")
	page.request(".PP")
	page.text("At the prompt, a path may be a pattern such as /app/*, and | and > send a command's output to a program or a file. " +
		"Elsewhere a pattern needs --glob.")
	page.request(".SH OPTIONS")
	page.text("Options come before the command, with one dash or two.")
	new(options).flags().VisitAll(func(f *flag.Flag) {
		placeholder, help := flag.UnquoteUsage(f)
		page.entry(optionName(f)+" "+placeholder, help)
	})
	page.request(".SH LINKS")
	page.text("Started through a link with one of these names, zksh acts as with --zkcli.")
	page.entries(linkForms)
	page.request(".SH COMMANDS")
	page.text("A command's flags may stand anywhere among its words, and -- ends them. Every command takes these:")
	page.flags(command.CommonFlags)
	var family command.Family
	for _, c := range table.All() {
		if c.Family != family {
			family = c.Family
			page.request(".SS", string(family))
		}
		page.command(c)
	}
	page.request(".SH EXIT STATUS")
	page.entries(exitStatuses)
	page.request(".SH ENVIRONMENT")
	page.entries(environmentVariables)
	page.request(".SH FILES")
	page.entries(userFiles)
	page.request(".SH SEE ALSO")
	page.text("The Debian package has the manual in /usr/share/doc/zksh. Start with guide.md.")
	return page
}

var linkForms = [][2]string{
	{"zkCli.sh [options] [COMMAND ARG...]", "Also named zkCli."},
	{"zookeeper-shell.sh HOSTS [-zk-tls-config-file FILE] [options] [COMMAND ARG...]", "Also named zookeeper-shell. FILE holds Kafka's TLS settings."},
}

var exitStatuses = [][2]string{
	{"0", "done"},
	{"1", "refused, or wrong usage; also a difference (diff), no match (grep), damage (verify) or a degraded ensemble"},
	{"2, 3", "only from ensemble --check: no quorum, and wrong usage"},
	{"69", "no server, or the connection was lost"},
	{"124", "a --timeout or --try ran out"},
	{"125", "a held lock was lost"},
	{"127", "unknown command"},
	{"130", "interrupted; other signals give 128 plus their number, and a closed stdout 141"},
}

var environmentVariables = [][2]string{
	{"ZKSH_SERVER", "the default for -server"},
	{"ZKSH_NO_WRITE", "true has the effect of --no-write"},
	{"ZKSH_PARENT", "set by the prompt, so that a zksh after | or in a hook connects as the prompt does"},
	{"ZKSH_AUTH", "credentials, as for --auth"},
	{"ZKSH_KEY_PASSWORD", "the password of an encrypted --tls-key"},
	{"CLIENT_JVMFLAGS, JVMFLAGS", "zkCli's Java properties, such as the one that names a JAAS file"},
	{"JAVA_TOOL_OPTIONS, JDK_JAVA_OPTIONS, _JAVA_OPTIONS", "more Java properties, as every JVM reads them"},
	{"KAFKA_OPTS", "the same for zookeeper-shell.sh only"},
	{"KRB5_CONFIG, KRB5CCNAME", "Kerberos's configuration and ticket cache"},
	{"EDITOR, VISUAL", "the editor that edit runs"},
	{"SHELL", "runs what follows | at the prompt"},
	{"PAGER", "shows output that does not fit the window; if it is unset, there is no pager"},
	{"NO_COLOR", "turns colour off"},
	{"ZOOKEEPER_HOME, JAVA_HOME", "where --sandbox finds ZooKeeper and Java, if not in Debian's places"},
}

var userFiles = [][2]string{
	{"~/.config/zksh/config.toml", "the profiles; $XDG_CONFIG_HOME moves it"},
	{"~/.local/state/zksh/history", "the prompt's history; $XDG_STATE_HOME moves it"},
	{"~/.local/state/zksh/journal", "the old values that undo brings back, not encrypted; $XDG_STATE_HOME moves it"},
}

type roff []string

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`, "\n", " ")

func (r *roff) request(name string, args ...string) {
	for _, arg := range args {
		name += ` "` + arg + `"`
	}
	*r = append(*r, name)
}

// text starts with an empty glyph, so that roff does not read a leading full stop as a request.
func (r *roff) text(text string) {
	*r = append(*r, `\&`+roffEscapes.Replace(strings.TrimSpace(text)))
}

func (r *roff) entry(term, about string) {
	r.request(".TP 4")
	r.request(".B", roffEscapes.Replace(strings.TrimSpace(term)))
	r.text(about)
}

func (r *roff) entries(list [][2]string) {
	for _, entry := range list {
		r.entry(entry[0], entry[1])
	}
}

func (r *roff) flags(flags []command.Flag) {
	for _, flag := range flags {
		r.entry(flag.Synopsis(), flag.Help)
	}
}

func (r *roff) command(c *command.Command) {
	r.entry(c.Usage(), c.Description())
	if len(c.Aliases) > 0 {
		r.text("Also called " + strings.Join(c.Aliases, " or ") + ".")
	}
	if len(c.Flags) > 0 {
		r.request(".RS")
		r.flags(c.Flags)
		r.request(".RE")
	}
	if len(c.Examples) > 0 {
		r.request(".IP")
		r.request(".EX")
		for _, example := range c.Examples {
			r.text("> " + example)
		}
		r.request(".EE")
	}
}
