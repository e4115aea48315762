package lock

import (
	"context"
	"fmt"
	"strings"
	"time"

	"zksh/internal/output"
	"zksh/internal/syntax"
)

// FindingKind is a reason why a lock is stuck.
type FindingKind string

const (
	Deadlock        FindingKind = "deadlock"
	HolderGone      FindingKind = "holder-gone"
	WaiterAbandoned FindingKind = "abandoned-waiter"
	ChainRoot       FindingKind = "chain"
)

// Finding is one conclusion about a lock.
type Finding struct {
	Kind FindingKind `json:"code"`
	// Path is the lock, and Node and Session are the contender to look at.
	Path    string     `json:"path"`
	Node    string     `json:"-"`
	Session output.Hex `json:"session"`
	// Message is in whole sentences, and Next is a command to run.
	Message string `json:"message"`
	Next    string `json:"next,omitempty"`
}

// findingToLookAt advises a look at the contender's session.
func findingToLookAt(kind FindingKind, c suspect, message string) Finding {
	session := output.Hex(c.Session())
	return Finding{Kind: kind, Path: c.queue.Path, Node: c.Node, Session: session, Message: message, Next: "session " + session.String()}
}

func findingToBreak(kind FindingKind, c suspect, message string) Finding {
	finding := findingToLookAt(kind, c, message)
	finding.Next = "unlock --force " + syntax.Quote(c.Node)
	return finding
}

// adviceToStop comes just before a deadlock's next command, which names only one of the sides.
func adviceToStop(sides int) string {
	if sides > 2 {
		return "Stopping any one of them will do; the next command shows one."
	}
	return "Stopping either side will do; the next command shows one."
}

// goneFindings has one finding for each session that holds a lock and has no connection.
func (d *examination) goneFindings(ctx context.Context) []Finding {
	var firsts []suspect
	locks := map[int64][]string{}
	for _, c := range d.unconnected {
		if !c.SurelyHolds() {
			continue
		}
		if locks[c.Session()] == nil {
			firsts = append(firsts, c)
		}
		locks[c.Session()] = append(locks[c.Session()], c.queue.Path)
	}
	if len(firsts) == 0 {
		return nil
	}
	ending := "Unless it reconnects, its session ends after its timeout, and the lock passes on."
	if longest, err := d.servers.LongestSession(ctx); err != nil {
		d.timeoutErr = err
	} else {
		longest = (longest + time.Second - 1).Truncate(time.Second)
		ending = fmt.Sprintf("Unless it reconnects, its session ends within %s, by %s at the latest, and the lock passes on.",
			output.Age(longest), time.Now().Add(longest+time.Second).Format(time.TimeOnly))
	}
	var findings []Finding
	for _, c := range firsts {
		message := fmt.Sprintf("The client that holds %s is gone: %s has no connection to any server. %s Break it sooner only if that process has stopped.",
			FirstFew(locks[c.Session()]), c.FullLabel(), ending)
		findings = append(findings, findingToBreak(HolderGone, c, message))
	}
	return findings
}

// overtakenFindings names the locks that nobody holds, because a reader and a later writer watch each other.
func (d *examination) overtakenFindings() []Finding {
	var findings []Finding
	reported := map[*Queue]bool{}
	for _, c := range d.overtaken {
		if reported[c.queue] || len(c.queue.Holders()) > 0 {
			continue
		}
		reported[c.queue] = true
		message := fmt.Sprintf("A deadlock at %s: the reader %s waits for a writer that came after it, and that writer waits for the reader. "+
			"This is a fault of kazoo 2.8. It lasts until one of them gives up. %s", c.queue.Path, c.FullLabel(), adviceToStop(2))
		findings = append(findings, findingToLookAt(Deadlock, c, message))
	}
	return findings
}

func (d *examination) abandonedFindings() []Finding {
	var findings []Finding
	for _, c := range d.unwatched {
		if c.Abandoned != Yes {
			continue
		}
		message := fmt.Sprintf("A waiter for %s is abandoned: %s is connected, but does not watch the node before it. "+
			"When its turn comes, it will block the lock until that session ends.", c.queue.Path, c.FullLabel())
		findings = append(findings, findingToBreak(WaiterAbandoned, c, message))
	}
	return findings
}

func (g *waitGraph) deadlockFindings() []Finding {
	const shownSteps = 10
	var findings []Finding
	reported := map[int64]bool{}
	for _, cycle := range g.cycles {
		// Sessions that contend for many locks have many cycles, and one tells the story.
		known := true
		for _, w := range cycle {
			known = known && reported[w.waiter.Session()]
			reported[w.waiter.Session()] = true
		}
		if known {
			continue
		}
		var steps []string
		for i, w := range cycle[:min(len(cycle), shownSteps)] {
			held := cycle[(i+len(cycle)-1)%len(cycle)].holder.queue.Path
			steps = append(steps, fmt.Sprintf("%s holds %s and waits for %s", w.waiter.FullLabel(), held, w.waiter.queue.Path))
		}
		if len(cycle) > shownSteps {
			steps = append(steps, fmt.Sprintf("and so on through %d sessions", len(cycle)))
		}
		message := "A possible deadlock: " + strings.Join(steps, "; ") + ". " +
			"Unless other threads of these sessions do the waiting, it lasts until one of them gives up. " + adviceToStop(len(cycle))
		first := cycle[0].waiter
		if first.asks {
			first = cycle[1].waiter
		}
		findings = append(findings, findingToLookAt(Deadlock, first, message))
	}
	return findings
}

func (g *waitGraph) chainFindings() []Finding {
	var findings []Finding
	for _, chain := range g.chains {
		root := chain[0].holder
		message := fmt.Sprintf("%s holds %s and is the root of a chain: %s for it, through %s.",
			root.FullLabel(), root.queue.Path, output.Count(len(chain), "session waits", "sessions wait"), FirstFew(locksOf(chain)))
		findings = append(findings, findingToLookAt(ChainRoot, root, message))
	}
	return findings
}

// FirstFew lists paths in a sentence.
func FirstFew(paths []string) string { return output.FirstFew(paths, 5) }
