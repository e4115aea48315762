// Package doctor finds what will break next. It only reads. One walk feeds all checks, and each check is one file.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"zksh/internal/datadir"
	"zksh/internal/ensemble"
	"zksh/internal/output"
	"zksh/internal/tree"
	"zksh/internal/znode"
)

// check is one kind of finding. It sets the steps that it needs.
type check struct {
	code string
	// needs is what the reader must give.
	needs znode.Capability
	// start runs before the walk. A check whose steps share some state sets them here.
	start func(*run)
	// visit is given each node that could be read, parents first.
	visit func(*run, *tree.Node)
	// finish runs after the walk, or on data files inFiles, if that is set. The error says why the check could not be made in full.
	finish, inFiles func(context.Context, *run) error
}

var checks []check

func register(c check) { checks = append(checks, c) }

// Codes lists the checks, sorted.
func Codes() []string {
	var codes []string
	for _, c := range checks {
		codes = append(codes, c.code)
	}
	slices.Sort(codes)
	return codes
}

// Options says what to examine.
type Options struct {
	Job  tree.Job
	Root string
	// Files is the job's reader if that is a server's data files, and otherwise nil.
	Files *datadir.Reader
	// MaxBuffer is jute.maxbuffer, or 0 if the operator has not given it.
	MaxBuffer int64
	Skip      []string
}

// Report is the result of all checks.
type Report struct {
	// Findings has the worst first.
	Findings  []Finding
	Unchecked []Unchecked
	// Nodes counts those that the walk has met.
	Nodes int
}

// exam is what the checks share.
type exam struct {
	Options
	// survey is what the members have said. It is empty for files.
	survey ensemble.Survey
	nodes  int
	// noSession means that the walk could not reach the tree, or lost it.
	noSession bool
	// unreadable counts the nodes that the walk could not read. firstUnreadable is about the first of them.
	unreadable      int
	firstUnreadable error
}

// run is one check at work.
type run struct {
	*exam
	check
	worst worstFindings
	// owners is filled by countOwned.
	owners map[int64]ownedNodes
}

// Examine makes the checks. If the tree cannot be reached, the report that comes with the error
// still has what the servers said. After any other error it only counts the nodes.
func Examine(ctx context.Context, options Options) (Report, error) {
	e := &exam{Options: options}
	var report Report
	var runs []*run
	for _, c := range checks {
		switch {
		case slices.Contains(options.Skip, c.code):
		case options.Job.Reader.Lacks().Has(c.needs):
			report.Unchecked = append(report.Unchecked, Unchecked{Code: c.code, Reason: whatFilesLack(c.needs)})
		default:
			r := &run{exam: e, check: c, owners: map[int64]ownedNodes{}}
			if c.start != nil {
				c.start(r)
			}
			runs = append(runs, r)
		}
	}
	walkErr := e.walk(ctx, runs)
	e.noSession = walkErr != nil
	report.Nodes = e.nodes
	if walkErr != nil && !znode.Unreachable(walkErr) {
		return Report{Nodes: e.nodes}, walkErr
	}
	if e.Job.Live() {
		e.survey = ensemble.AskMembers(ctx, e.Job.Session)
		e.survey.AskStartup(ctx, e.Job.Session.Config())
	}
	for _, r := range runs {
		if err := r.conclude(ctx); err != nil {
			report.Unchecked = append(report.Unchecked, uncheckedBy(r.code, err))
		}
		report.Findings = append(report.Findings, r.worst.summary()...)
	}
	if ctx.Err() != nil {
		return Report{Nodes: e.nodes}, context.Cause(ctx)
	}
	slices.SortStableFunc(report.Findings, worseFirst)
	slices.SortFunc(report.Unchecked, func(a, b Unchecked) int { return cmp.Compare(a.Code, b.Code) })
	return report, walkErr
}

const (
	onlyLive  = "Files do not tell this. Run doctor on a live server."
	noSession = "The tree could not be read, for lack of a session. Run doctor on a server's data files."
)

func whatFilesLack(needs znode.Capability) string {
	if needs.Has(znode.Live) {
		return onlyLive
	}
	return "An export does not tell this. Run doctor on a live server, or on its data files."
}

func (e *exam) walk(ctx context.Context, runs []*run) error {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.visit == nil })
	if len(runs) == 0 {
		// The path must exist all the same, and the server answer.
		_, err := e.Job.Reader.Read(ctx, znode.ReadStat, e.Root)
		if errors.Is(err, znode.NoAuth) {
			return nil
		}
		return err
	}
	return e.Job.Walk(ctx, tree.Scope{Root: e.Root, Detail: tree.Stats}, func(node *tree.Node) error {
		e.nodes++
		if node.Err != nil {
			e.unreadable++
			e.firstUnreadable = cmp.Or(e.firstUnreadable, node.Err)
			return nil
		}
		for _, r := range runs {
			r.visit(r, node)
		}
		return nil
	})
}

// conclude finishes a check, and returns why it is not complete.
func (r *run) conclude(ctx context.Context) error {
	if r.visit != nil && r.noSession {
		return reason(noSession)
	}
	if r.Files != nil && r.inFiles != nil {
		return r.inFiles(ctx, r)
	}
	if r.finish != nil {
		if err := r.finish(ctx, r); err != nil {
			return err
		}
	}
	if r.visit != nil && r.unreadable > 0 {
		return r.unreadableReason()
	}
	return nil
}

func (e *exam) unreadableReason() error {
	text := "Could not read " + output.Count(e.unreadable, "node", "nodes") + ", nor what lies below: " + e.firstUnreadable.Error() + "."
	if errors.Is(e.firstUnreadable, znode.NoAuth) {
		text += " Log in as a user who may, or run doctor on the server's data files."
	}
	return partial(text)
}

// eachServer runs a check on every server. The error is that of the first server that could not be checked.
func (e *exam) eachServer(check func(ensemble.Server) error) error {
	var first error
	for _, server := range e.survey.Servers {
		err := server.Err
		if err == nil {
			err = check(server)
		}
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", server.Address, err)
		}
	}
	return first
}
